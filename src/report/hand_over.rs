//! Why a what-if with a hand-over changes nothing.

use crate::message::ModelRef;
use crate::settings::Settings;
use crate::steering::HAND_OVER;

/// `None` unless the hand-over is switched on and none of the replayed `models` has one to hand over to.
pub(super) fn no_cheaper_model(
    settings: &Settings,
    keys: &[&str],
    models: &[ModelRef],
) -> Option<&'static str> {
    let is_tried = keys.contains(&HAND_OVER.key) && settings.hand_over.is_on();
    (is_tried && models.iter().all(|model| settings.hand_over_from(model).is_none())).then_some(
        "Nothing is handed over, since no cheaper model is known; name one with `--what-if hand_over.model=PROVIDER/MODEL`.",
    )
}

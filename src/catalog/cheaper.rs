//! The cheaper model that a turn is handed to.

use super::Provider;
use crate::message::ModelRef;
use crate::settings::{HandOver, Settings, StandIn};

/// A provider's cheap model is far cheaper than one whose input and output cost this many times as much.
const FAR_CHEAPER: f64 = 3.0;

impl Settings {
    /// Who finishes a turn that `model` began. `None` if that would change nothing.
    pub fn hand_over_from(&self, model: &ModelRef) -> Option<StandIn> {
        let stand_in = match &self.hand_over {
            HandOver::Switch(false) => return None,
            HandOver::Switch(true) => StandIn { model: self.cheap_sibling(model), reasoning_effort: None },
            HandOver::To(named) => StandIn { model: named.model.clone().filter(|to| to != model), ..*named },
        };
        stand_in.is_set().then_some(stand_in)
    }

    /// The cheap model of this one's provider, if it is far cheaper.
    fn cheap_sibling(&self, model: &ModelRef) -> Option<ModelRef> {
        let terms = self.terms(model);
        let seller = Provider::built_in_named(&terms.listed_as.as_ref()?.provider)?;
        let sibling = ModelRef { provider: model.provider.clone(), name: seller.cheap_model.clone()? };
        let (dear, cheap) = (terms.latest_rates()?, self.terms(&sibling).latest_rates()?);
        (dear.input >= cheap.input * FAR_CHEAPER && dear.output >= cheap.output * FAR_CHEAPER)
            .then_some(sibling)
    }
}

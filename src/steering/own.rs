//! When one of the user's own measures is on.

use super::measure::Status;
use crate::settings::{OwnMeasure, Settings};

pub fn own_status(measure: &OwnMeasure, settings: &Settings) -> Status {
    match settings.measures.get(&measure.name) {
        Some(on) => Status::switched(*on),
        None if measure.models.is_empty() => Status::switched(false),
        None => Status::by_model_name(&Vec::from_iter(measure.models.iter().map(String::as_str)), settings),
    }
}

//! How a model can be asked to think.

use serde::Deserialize;

use crate::message::Effort;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reasoning {
    /// In rising order. Empty for a model that does not reason.
    pub efforts: Vec<Effort>,
    /// What the maker's own client asks for.
    pub auto: Effort,
    /// Takes a number of thinking tokens in place of an effort.
    pub budget: bool,
    /// Takes only "on" and "off" in place of an effort.
    pub switch: bool,
    /// Can be told not to think, but does unless it is.
    pub by_default: bool,
    /// When it is off, it still thinks between calls.
    pub between_tools: bool,
}

//! Which efforts a model takes, and what follows from how it thinks.

use super::{Reasoning, Terms};
use crate::message::Effort;
use crate::settings::{Api, Capability, Row, Settings};

impl Terms {
    /// The effort asked for or, if the model lacks it, the next higher one, or else its highest. Never `Auto`.
    pub fn effort(&self, wanted: Effort) -> Effort {
        match (wanted, &self.reasoning) {
            (Effort::Default, _) | (Effort::Auto, None) => Effort::Default,
            (_, Some(Reasoning { efforts, auto, .. })) => match if wanted == Effort::Auto {
                *auto
            } else {
                wanted
            } {
                Effort::Default => Effort::Default,
                level => {
                    efforts.iter().find(|own| **own >= level).or(efforts.last()).copied().unwrap_or_default()
                }
            },
            (Effort::Minimal, None) if self.api == Some(Api::Anthropic) => Effort::Low,
            (Effort::Xhigh | Effort::Max, None) if !self.can(Capability::MaxEffort) => Effort::High,
            (_, None) => wanted,
        }
    }

    /// Whether it is worth offering, as it stands for no other level.
    pub fn has_effort(&self, effort: Effort) -> bool {
        effort == Effort::Auto || self.effort(effort) == effort
    }

    /// Whether a history that opened with the one can go on with the other, and stay cached.
    pub fn can_change_effort(&self, opening: Effort, wanted: Effort) -> bool {
        // Claude has no level for `Off`, and nobody has one for `Default`.
        let least = match self.api {
            Some(Api::OpenaiResponses) => Effort::Off,
            Some(Api::Anthropic) if !self.takes_budget() => Effort::Low,
            _ => return false,
        };
        self.can(Capability::EffortChanges) && self.effort(opening).min(self.effort(wanted)) >= least
    }

    pub fn reasons(&self) -> bool {
        self.reasoning.as_ref().is_some_and(|reasoning| !reasoning.efforts.is_empty())
    }

    pub fn thinks_unasked(&self) -> bool {
        self.reasoning.as_ref().is_some_and(|reasoning| {
            reasoning.by_default || reasoning.efforts.first().is_some_and(|least| *least != Effort::Off)
        })
    }

    /// It is told how many tokens to think for, in place of an effort.
    pub fn takes_budget(&self) -> bool {
        self.reasoning.as_ref().is_some_and(|reasoning| reasoning.budget)
            || (self.api == Some(Api::Anthropic) && !self.can(Capability::AdaptiveThinking))
    }

    /// Takes in what a server says of how a model thinks that the catalog lacks under this name.
    pub fn learn_reasoning(&mut self, served: Reasoning) {
        if self.reasoning.is_none() || self.is_alias {
            self.capabilities.extend((!served.budget).then_some(Capability::AdaptiveThinking));
            let auto = self.reasoning.as_ref().map_or(served.auto, |listed| listed.auto);
            self.reasoning = Some(Reasoning { auto, ..served });
        }
    }

    /// A ping caps its reply at a few tokens. That would change a thinking budget, and so lose the cache.
    pub fn can_ping(&self, effort: Effort) -> bool {
        let thinks = !matches!(self.effort(effort), Effort::Default | Effort::Off);
        !(self.defies_small_cap || (thinks && self.takes_budget()))
    }
}

impl Row {
    /// Its choices, less the efforts that the model lacks.
    pub fn offered(&self, settings: &Settings) -> Vec<&'static str> {
        let model = settings.own_model().filter(|_| self.key == "reasoning_effort");
        let terms = model.map(|model| settings.terms(model));
        let is_offered = |choice: &&str| {
            let level = terms.as_ref().zip(serde_json::from_str(choice).ok());
            level.is_none_or(|(terms, effort)| terms.has_effort(effort))
        };
        self.choices.iter().copied().filter(is_offered).collect()
    }
}

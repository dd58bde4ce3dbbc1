//! Guidance that comes after the system prompt was sent. It is appended as user text, so the cache is kept.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tag::Origin;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    pub origin: Origin,
    /// Its name in the meter. Later guidance with the same origin and topic takes its place.
    pub topic: String,
    pub text: String,
    /// While the guidance holds, this is said when a compaction has removed it. Absent for news, such as a job's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// It stands in for this change to the section of the same origin and name, until the next setup is logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amends: Option<Amendment>,
    /// The job whose end it tells of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_job: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amendment {
    Text(Arc<str>),
    SwitchedOff,
    Removed,
}

impl Guidance {
    /// Said once. It also ends standing guidance on the same topic.
    pub fn once(origin: Origin, topic: &str, text: impl Into<String>) -> Self {
        Self {
            origin,
            topic: topic.to_owned(),
            text: text.into(),
            reminder: None,
            amends: None,
            ended_job: None,
        }
    }

    /// Holds until it is replaced, through any number of compactions.
    pub fn standing(origin: Origin, topic: &str, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { reminder: Some(text.clone()), ..Self::once(origin, topic, text) }
    }

    pub fn of_job_end(job: u32, text: &str) -> Self {
        Self { ended_job: Some(job), ..Self::once(Origin::System, "job", format!("[{text}]")) }
    }

    pub fn is_about(&self, origin: &Origin, topic: &str) -> bool {
        self.origin == *origin && self.topic == topic
    }
}

/// Guidance for the present turn only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The key of the setting that raised it.
    pub measure: String,
    pub text: String,
    /// The call whose result it ends. Without one it is a user message.
    pub call_id: Option<String>,
}

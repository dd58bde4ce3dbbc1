//! What is private stays so under the default settings, and a project that is not trusted gets no say.

mod rules;
mod stores;
mod untrusted;
mod values;

use crate::support::{Project, assert_lacks};

const SECRET: &str = "Zq7MadeUp4kW9xT2bN8vR5";

#[track_caller]
fn assert_never_sent(project: &Project, secret: &str) {
    let requests = project.server.requests();
    assert!(!requests.is_empty());
    requests.iter().for_each(|request| assert_lacks(&request.body.to_string(), secret));
}

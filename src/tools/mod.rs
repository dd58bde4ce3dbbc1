//! The tools, and the pipeline that every call goes through: parse, permit, run, shape.

mod report;

pub use report::{Answer, Job, Question, Report, Subject};

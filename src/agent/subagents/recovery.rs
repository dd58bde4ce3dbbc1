//! After a kill: bringing a parent's log up to date with those of its sub-agents. None is run again.

use std::collections::HashMap;

use super::report::SubagentReport;
use crate::agent::{Agent, Flow};
use crate::session::{Body, Level, Log, ToolResult, subagent_log};

impl Agent {
    /// Logs the bills and endings that are missing. Returns, by call, what the sub-agents of open calls had.
    pub(in crate::agent) fn recover_subagents(&mut self) -> Flow<HashMap<String, ToolResult>> {
        let is_open = |id: &str| self.folds.context.open_calls().any(|call| call.id == id);
        let all = self.folds.ledger.subagents().all().iter();
        let cut_short: Vec<_> =
            all.filter(|one| one.outcome.is_none() || is_open(&one.call_id)).cloned().collect();
        let mut results = HashMap::new();
        for one in cut_short {
            let path = subagent_log(self.writer.path(), &one.log);
            let entries = match Log::read(&path) {
                Ok(log) => log.with_missing_reply().entries,
                Err(error) => {
                    // It may have been killed before its first line.
                    if one.last_billed.is_some() {
                        self.remark(Level::Warning, format!("{}: {error:#}", one.name));
                    }
                    Vec::new()
                }
            };
            let report = SubagentReport::of(&entries);
            let result = report.result(self.report_capture());
            for entry in entries.iter().filter(|entry| Some(entry.id) > one.last_billed) {
                self.log_subagent_bill(&one.call_id, entry)?;
            }
            if one.outcome.is_none() {
                self.log(Body::Subagent { call_id: one.call_id.clone(), news: report.news })?;
            }
            results.insert(one.call_id.clone(), ToolResult { call_id: one.call_id, ..result });
        }
        Ok(results)
    }
}

//! Rules about commands that use a store of credentials.

use super::commands::{pattern, suggestion};
use super::operands::Operands;
use super::read_only::is_read_only;
use super::script::{Command, Script};
use super::stores::Found;
use super::uses::Use;
use super::verdict::{Rights, Verdict};
use super::wildcard;
use super::word::is_known;
use super::wrappers::Reach;
use crate::settings::{Rule, RuleScope};
use crate::text::one_line;
use crate::workspace::Located;

/// Each may take a look at the repository.
const MAX_COMMANDS: usize = 200;

impl Rights<'_> {
    /// Blocks. `None` if the script uses no store that the user has, or a rule denies it that.
    pub fn use_of_stores(&self, script: &Script, found: &[Found]) -> Option<Use> {
        if script.is_read_only() {
            return None;
        }
        let mut used = Use::default();
        let mut commands = Reach::of(script).commands;
        let mut operands = Operands::default();
        commands.iter().for_each(|words| operands.add(words));
        let folder =
            Located::new(&self.places.cwd, operands.folders.first().map_or(".", String::as_str)).real;
        commands.dedup();
        commands.iter().take(MAX_COMMANDS).for_each(|words| used.add(words, &folder, found, self.places));
        // A host that a deny or an ask rule covers is dealt with when the command connects.
        for hosts in [&mut used.hosts, &mut used.named_hosts] {
            hosts.retain(|to| {
                matches!(self.to_connect(to), Verdict::Ask { rules, .. } if !rules.is_empty())
                    && !self.settings.sandbox.network
            });
        }
        (!used.stores.is_empty() && !matches!(self.to_use(script, &used), Verdict::Deny(_))).then_some(used)
    }

    /// One question, for the command and for its stores.
    pub(super) fn to_run_with(self, script: &Script, used: &Use) -> Verdict {
        match (self.to_run(script, true), self.to_use(script, used)) {
            (Verdict::Ask { reason: first, rules }, Verdict::Ask { reason, rules: more }) => {
                let rules =
                    if rules.is_empty() || more.is_empty() { Vec::new() } else { [rules, more].concat() };
                Verdict::Ask { reason: format!("{first} {reason}"), rules }
            }
            (verdict @ Verdict::Deny(_), _) | (verdict, Verdict::Allow) | (_, verdict) => verdict,
        }
    }

    pub fn to_use(&self, script: &Script, used: &Use) -> Verdict {
        let texts = Vec::from_iter(Reach::of(script).commands.iter().map(|words| words.join(" ")));
        let objection = self.objection(|rule| {
            rule.scope() == RuleScope::Credentials
                && texts.iter().any(|text| wildcard::matches(pattern(rule), text))
        });
        let rules = match (objection, self.missing_for(script, used)) {
            (Some(denied @ Verdict::Deny(_)), _) => return denied,
            (None, Some(rules)) if rules.is_empty() => return Verdict::Allow,
            (None, Some(rules)) => {
                let for_hosts = used.named_hosts.iter().flat_map(|to| match self.to_connect(to) {
                    Verdict::Ask { rules, .. } => rules,
                    _ => Vec::new(),
                });
                rules.into_iter().chain(for_hosts).collect()
            }
            _ => Vec::new(),
        };
        let names = Vec::from_iter(used.stores.iter().map(|found| found.store.name.as_str())).join(" and ");
        let hosts = used.hosts.iter().chain(&used.named_hosts);
        let hosts =
            Vec::from_iter(hosts.map(|to| if to.is_local() { to.to_string() } else { to.host.to_string() }));
        let reaching = if hosts.is_empty() {
            String::new()
        } else {
            format!(", and may connect to {}", hosts.join(", "))
        };
        self.ask(
            one_line(&format!("This gets your {names}{reaching}. It stays in the sandbox."), 1000),
            rules,
        )
    }

    /// The allow rules that it would take. `None` if no rules could. Every part of the script gets the stores, so
    /// each that may do something needs a rule, or has to be the same program as one that has.
    fn missing_for(&self, script: &Script, used: &Use) -> Option<Vec<String>> {
        let allow = self.settings.permissions.allow.iter();
        let allowed =
            Vec::from_iter(allow.filter(|rule| rule.scope() == RuleScope::Credentials).map(pattern));
        let is_lifted = |found| self.lifts_all_of(found);
        if allowed.contains(&"*") || used.stores.iter().all(is_lifted) {
            return Some(Vec::new());
        }
        if script.unparsed || script.intricate {
            return None;
        }
        let (mut missing, mut programs, mut others) = (Vec::new(), Vec::new(), Vec::<&Command>::new());
        for command in script.commands.iter().filter(|command| !is_read_only(command)) {
            let text = command.text();
            let is_covered = allowed.iter().any(|pattern| wildcard::matches(pattern, &text));
            // As in `.venv/bin/pip`.
            let folder = &command.program()[..command.program().rfind('/').map_or(0, |slash| slash + 1)];
            let mut patterns = used
                .patterns
                .iter()
                .flat_map(|pattern| [pattern.clone(), wildcard::escape(folder) + pattern]);
            match patterns.find(|pattern| is_known(folder) && wildcard::matches(pattern, &text)) {
                Some(pattern) => {
                    programs.push(command.program());
                    missing.extend((!is_covered).then_some(pattern));
                }
                None if is_covered => {}
                None => others.push(command),
            }
        }
        for command in others {
            if !command.assignments.is_empty() || !programs.contains(&command.program()) {
                missing.push(suggestion(command)?);
            }
        }
        missing.sort();
        missing.dedup();
        Some(
            missing
                .into_iter()
                .map(|pattern| Rule::new(RuleScope::Credentials, pattern).to_string())
                .collect(),
        )
    }
}

//! The settings table, its layers, and the files behind them.

mod borrowed;
mod capability;
mod file;
mod held_rules;
mod hook_scripts;
mod hooks;
mod hosts;
mod layers;
mod mcp;
mod merging;
mod offered_tools;
mod own_measures;
mod pairing;
mod parse;
mod pins;
mod places;
mod policy;
#[cfg(test)]
mod reference;
mod rights;
mod sources;
mod stand_in;
mod survey;
mod table;
mod titles;
mod tool_name;
mod trust;
mod values;
mod variables;

pub use borrowed::typed_rule;
pub use capability::Capability;
pub use file::{edit_file, is_being_edited, read_for_editing};
pub use held_rules::{HeldRule, RuleList, RuleSource};
pub use hooks::{Hook, HookEvent};
pub use hosts::{HostName, HostPattern};
pub use layers::{KEPT_BY_NEW, Layer, Layers, SaveTo};
pub use mcp::{McpServer, OAuthClient};
pub use own_measures::OwnMeasure;
pub use parse::Assignment;
pub use places::{HoldsFor, Places};
pub use policy::Policy;
pub use rights::{Permissions, Rule, RuleScope, SandboxChoice};
pub use stand_in::{HandOver, StandIn};
pub use survey::{Finding, Survey};
pub use table::{Group, Row, Settings, TABLE};
pub use titles::title_of;
pub use tool_name::{
    AGENT_TOOL, BUILTIN_TOOLS, FETCH_TOOL, GENERAL_AGENT, PATCH_TOOL, agent_type_name, name_in_settings,
};
pub use trust::Claim;
pub use values::*;
pub use variables::{expand, variable};

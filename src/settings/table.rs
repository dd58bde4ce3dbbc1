//! The one table of settings. It drives the TOML keys, `--set`, the settings screen, the reference
//! page and the arms of an A/B.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::hooks::{Hook, HookEvent};
use super::mcp::McpServer;
use super::own_measures::OwnMeasure;
use super::pins::Pin;
use super::rights::{Permissions, SandboxSettings};
use super::stand_in::{HandOver, StandIn};
use super::tool_name::ToolName;
use super::values::*;
use crate::message::{Effort, ModelRef, ServiceTier};
use crate::text::nearest;
use InProject::{Free, Tightening, Trusted};

pub struct Row {
    pub key: &'static str,
    pub group: Group,
    doc: &'static str,
    /// The values that Space steps through, as TOML. Empty where a value has to be typed.
    pub choices: &'static [&'static str],
    pub(super) in_project: InProject,
}

/// What a value in a project's file takes to count. A row that does not say needs trust, so mark one `Free`
/// only if no value of it can widen rights, spend money or lift a limit.
pub(super) enum InProject {
    Free,
    Trusted,
    /// Needs no trust if the function finds that the project's settings grant no more than the user's.
    Tightening(fn(&Settings, &Settings) -> bool),
}

macro_rules! in_project {
    () => {
        Trusted
    };
    ($mark:expr) => {
        $mark
    };
}

macro_rules! settings {
    ($($group:ident {
        $($(#[doc = $doc:literal])+ $key:ident: $type:ty = $default:expr, $choices:expr $(, $in_project:expr)?;)+
    })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Group {
            $($group,)+
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Settings {
            $($($(#[doc = $doc])+ pub $key: $type,)+)+
            /// What `measures` switches, as read from the files.
            #[serde(skip)]
            pub own_measures: Arc<[OwnMeasure]>,
            /// By a hook's command: the project's files that it names, as they were when the settings were read.
            #[serde(skip)]
            pub pins: BTreeMap<String, Vec<Pin>>,
            /// The user's `model`, while another stands in for it.
            #[serde(skip)]
            pub replaced_model: Option<ModelRef>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($($key: $default,)+)+ own_measures: Arc::default(), pins: BTreeMap::new(), replaced_model: None }
            }
        }

        pub const TABLE: &[Row] = &[$($(Row {
            key: stringify!($key),
            group: Group::$group,
            doc: concat!($($doc),+),
            choices: $choices,
            in_project: in_project!($($in_project)?),
        },)+)+];
    };
}

const FLAG: &[&str] = &["false", "true"];
const AUTO_FLAG: &[&str] = &["\"auto\"", "true", "false"];
const TYPED: &[&str] = &[];

settings! {
    Steering {
        /// Tell the model to write one script instead of many similar tool calls.
        code_mode_rubric: bool = false, FLAG, Free;
        /// Tell the model to do the work, and not to promise it. A list gives parts of model names.
        tool_use_enforcement: Enforcement = Enforcement::Switch(Switch::Auto), AUTO_FLAG, Free;
        /// Warn the model from 70% and from 90% of `max_iterations`.
        budget_warnings: bool = true, FLAG, Free;
        /// Take budget warnings out of the history when their turn has ended.
        strip_budget_warnings: bool = true, FLAG, Free;
        /// Answer a reply that announces a call and makes none. `"auto"` follows `tool_use_enforcement`.
        narration_nudge: Switch = Switch::Auto, AUTO_FLAG, Free;
        /// Put right a call that has only one meaning, such as one written as text.
        repair_calls: bool = true, FLAG, Free;
        /// After ten similar calls in one turn, point the model to a script.
        fanout_nudge: bool = false, FLAG, Free;
        /// Give notice when the same call has the same result three times in a row, and stop at the sixth.
        repeat_guard: bool = true, FLAG, Tightening(|new, old| new.repeat_guard >= old.repeat_guard);
        /// Your own measures, by the name of their file in `steering/`.
        measures: BTreeMap<String, bool> = BTreeMap::new(), TYPED, Free;
        /// Send instruction files such as `AGENTS.md`. A table switches single files, by name.
        instructions: Switches = Switches::All(true), FLAG;
        /// List skills for the model. A table switches single ones, by name.
        skills: Switches = Switches::All(true), FLAG, Free;
        /// A command that has to pass before a turn that changed files may end.
        check: Option<String> = None, TYPED;
        /// The `model` or `reasoning_effort` for the rest of a turn whose check has failed.
        escalate: StandIn = StandIn::default(), TYPED;
        /// Steps in one turn. Retries, compactions and the closing summary do not count.
        max_iterations: NonZeroU32 = const { NonZeroU32::new(200).unwrap() }, TYPED,
            Tightening(|new, old| new.max_iterations <= old.max_iterations);
    }

    Cost {
        /// A cheaper `model` or `reasoning_effort` finishes each turn after its first edit. `true` takes the provider's
        /// cheap model. Quality may fall.
        hand_over: HandOver = HandOver::Switch(false), FLAG;
        /// Replace old, large tool results and arguments with stubs.
        mask_old_results: Masking = Masking::WhenCold,
            &["\"off\"", "\"when-cold\"", "\"when-cheaper\"", "\"always\""];
        /// When to summarise older history: `"auto"` when that pays, at a number of tokens, or at a full `"window"`.
        compact_at: CompactAt = CompactAt::Auto, &["\"auto\"", "\"window\""];
        /// Refresh the cache before it expires: while a command or a question is pending, or after a turn too.
        keep_cache_warm: KeepWarm = KeepWarm::InTurn, &["\"off\"", "\"always\"", "\"in-turn\""],
            Tightening(|new, old| new.keep_cache_warm <= old.keep_cache_warm);
        /// Append a change to the system prompt, where making it in place would lose a large cache.
        keep_cache_on_flip: bool = true, FLAG;
        /// Ask for Claude's one-hour cache, whose writes cost twice the input price.
        long_cache: bool = false, FLAG, Tightening(|new, old| new.long_cache <= old.long_cache);
        /// `"flex"` asks for OpenAI's half-price tier, which is slow and sometimes has no capacity.
        service_tier: ServiceTier = ServiceTier::Standard, &["\"standard\"", "\"flex\""];
        /// The most that a session may cost, in USD. No limit when absent.
        max_cost_usd: Option<Usd> = None, TYPED,
            Tightening(|new, old| old.max_cost_usd.is_none() || new.max_cost_usd <= old.max_cost_usd);
        /// Under `max_cost_usd`, send nothing to a model whose price is unknown.
        cap_needs_price: bool = true, FLAG, Tightening(|new, old| new.cap_needs_price >= old.cap_needs_price);
        /// Send the schema of every MCP tool (`"direct"`), or let scripts find and call them (`"code"`).
        /// `"auto"` decides by their size, once for a session.
        mcp_exposure: Exposure = Exposure::Auto, &["\"auto\"", "\"direct\"", "\"code\""];
        /// Text put at the start of each request, so that it shares no cache with other sessions.
        cache_salt: Option<String> = None, TYPED;
    }

    Model {
        /// The model, as `PROVIDER/MODEL`. When absent, tiller looks for a key or a local server.
        model: Option<ModelRef> = None, TYPED, Tightening(|new, old| new.model == old.model);
        /// How hard a reasoning model thinks. `"auto"` asks for what the maker's own client does, and `"default"` for nothing.
        reasoning_effort: Effort = Effort::Auto, &[
            "\"auto\"", "\"default\"", "\"off\"", "\"minimal\"", "\"low\"", "\"medium\"", "\"high\"", "\"xhigh\"",
            "\"max\"",
        ];
        /// The model for sub-agents. When absent, that of their parent.
        subagent_model: Option<ModelRef> = None, TYPED;
        /// Offer `edit` (`"replace"`) or `apply_patch` (`"patch"`). `"auto"` goes by the model's name.
        edit_format: EditFormat = EditFormat::Auto, &["\"auto\"", "\"replace\"", "\"patch\""], Free;
        /// With no model and no key set, try the usual loopback ports of local servers.
        find_local_servers: bool = true, FLAG, Tightening(|new, old| new.find_local_servers <= old.find_local_servers);
        /// Providers by name, with `api`, `base_url`, `api_key_env`, `api_key_command`, `headers`, `capabilities`, `body`, `omit` and
        /// `silence_timeout_s`.
        providers: BTreeMap<String, ProviderSettings> = BTreeMap::new(), TYPED;
        /// What the catalog lacks or has wrong, by `PROVIDER/MODEL`: `context_window`, `max_output_tokens`,
        /// `images`, `cache_lifetime_s`, `price`, `like`, `capabilities`, `body` and `omit`.
        models: BTreeMap<ModelRef, ModelSettings> = BTreeMap::new(), TYPED;
    }

    Rights {
        /// `"auto"` edits the project and runs sandboxed commands without asking, `"ask"` asks for each change,
        /// and `"plan"` changes nothing.
        permission_mode: PermissionMode = PermissionMode::Auto, &["\"auto\"", "\"ask\"", "\"plan\""],
            Tightening(|new, old| new.permission_mode <= old.permission_mode);
        /// The built-in tools that the model gets.
        tools: Vec<ToolName> = ToolName::all(), TYPED,
            Tightening(|new, old| new.tools.iter().all(|tool| old.tools.contains(tool)));
        /// Rules as `TOOL` or `TOOL(PATTERN)`, in the lists `allow`, `ask` and `deny`. The rules of all layers
        /// apply; deny beats ask beats allow. `folders` lists more folders to work in.
        permissions: Permissions = Permissions::default(), TYPED;
        /// The sandbox for commands: its `kind` (`"auto"`, `"bubblewrap"`, `"landlock"`, `"seatbelt"` or `"none"`), whether it
        /// has the `network`, and more folders that are `writable`.
        sandbox: SandboxSettings = SandboxSettings::default(), TYPED;
        /// Variables with provider keys that commands may see all the same.
        pass_env: Vec<String> = Vec::new(), TYPED;
        /// MCP servers by name, with `command`, `args` and `env`, or `url` and `headers`; `startup_timeout` and
        /// `timeout` are in seconds.
        mcp: BTreeMap<String, McpServer> = BTreeMap::new(), TYPED;
        /// Commands that run outside the sandbox at an event, as `[[hooks.EVENT]]` with `matcher`, `command` and
        /// `timeout`. The hooks of all layers run.
        hooks: BTreeMap<HookEvent, Vec<Hook>> = BTreeMap::new(), TYPED;
        /// Whose files for Claude Code and Codex to read: yours and the project's, only the project's, or none.
        borrow: Borrow = Borrow::All, &["\"all\"", "\"project\"", "\"off\""];
    }

    Screen {
        /// The colours: a built-in theme, or the name of a file in the `themes` folder beside the user's settings.
        theme: String = "default".to_owned(), &["\"default\"", "\"dusk\"", "\"paper\"", "\"mono\""],
            // A path would have any file read.
            Tightening(|new, _| !new.theme.contains('/'));
        /// How tiller calls for attention: the bell, or one of two kinds of desktop notification.
        notifications: Notifications = Notifications::Bell,
            &["\"bell\"", "\"osc9\"", "\"osc777\"", "\"off\""], Free;
        /// Scroll, click and select with the mouse. When false, the terminal keeps the mouse for itself.
        mouse: bool = true, FLAG, Free;
        /// Other keys for actions, such as `help = ["f1", "ctrl+q"]`.
        keys: BTreeMap<String, Vec<String>> = BTreeMap::new(), TYPED;
    }
}

impl Row {
    pub fn named(key: &str) -> Result<&'static Self> {
        TABLE.iter().find(|row| row.key == key).with_context(|| {
            let nearest = nearest(key, TABLE.iter().map(|row| row.key)).unwrap_or_default();
            format!("there is no setting {key:?}; did you mean `{nearest}`?")
        })
    }

    pub fn doc(&self) -> &'static str {
        self.doc.trim()
    }
}

impl Settings {
    /// A blank one is none, so that a stronger layer can lift it.
    pub fn check_command(&self) -> Option<&str> {
        self.check.as_deref().filter(|command| !command.trim().is_empty())
    }

    /// Whether `name` is a built-in tool that `tools` leaves out.
    pub fn switches_off(&self, name: &str) -> bool {
        ToolName::new(name).is_some_and(|tool| !self.tools.contains(&tool))
    }

    /// The value of a key, dotted or not. `None` where it is absent.
    pub fn get(&self, key: &str) -> Option<toml::Value> {
        let path = toml_edit::Key::parse(key).ok()?;
        let all = toml::Value::try_from(self).ok()?;
        path.iter().try_fold(&all, |value, name| value.get(name.get())).cloned()
    }
}

//! What an experiment compares. It is fixed at the start, so that a resumed one stays the same.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Scenario;
use super::own_files::OwnFiles;
use super::run::Arm;
use crate::message::{ModelRef, ServiceTier};
use crate::settings::{Assignment, Borrow, HandOver, Layer, Layers, Row, Rule, RuleScope, Settings};
use crate::steering::Measure;
use crate::text::{counted, one_line};

/// Of all scenarios together.
const MOST_PAIRS: usize = 2000;

/// What the command line asks for.
pub struct Design {
    /// `KEY` or `KEY=VALUE`.
    pub flag: String,
    /// The pairs for each scenario.
    pub rounds: usize,
    pub seed: u64,
    /// Control against control.
    pub aa: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub(super) id: String,
    /// The pairs for each task. A round has one pair of each, and pairs are numbered through all rounds.
    #[serde(rename = "pairs")]
    pub(super) rounds: usize,
    pub(super) seed: u64,
    pub(super) model: ModelRef,
    pub(super) flag: String,
    /// As TOML. `None` where the setting is absent.
    pub(super) control: Option<String>,
    pub(super) treatment: Option<String>,
    /// Stored where the earliest plans have their only task.
    #[serde(flatten)]
    first_task: Task,
    #[serde(default)]
    other_tasks: Vec<Task>,
    #[serde(default)]
    pub(super) own_files: OwnFiles,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    scenario: String,
    scenario_digest: String,
    /// What both arms share, less the providers and servers, which may hold keys.
    pub settings: Settings,
}

impl Task {
    fn new(scenario: &Scenario, layers: &Layers) -> Result<Self> {
        let mut settings = Settings::clone(layers.settings());
        settings.providers.clear();
        settings.mcp.clear();
        // What the user allows in their own project is not meant for an unattended run elsewhere.
        let own = scenario.definition.own_settings()?;
        settings.permissions.allow = own.permissions.allow;
        if layers.layer_of("hooks") != Layer::CommandLine {
            settings.hooks = own.hooks;
        }
        Ok(Self { scenario: scenario.source.clone(), scenario_digest: scenario.digest()?, settings })
    }

    fn file_name(&self) -> &str {
        self.scenario.rsplit('/').next().unwrap_or_default()
    }
}

impl Plan {
    /// The user's settings with the scenario's over them, and the command line's over both.
    pub fn layers(user: &Layers, scenario: &Scenario) -> Result<Layers> {
        // Left out, they would make it another experiment than its file describes.
        let waiting = Vec::from_iter(scenario.claims(user).iter().map(|claim| claim.assignment.key()));
        ensure!(
            waiting.is_empty(),
            "the scenario sets {}, which needs your trust; read it, and accept that with `tiller trust {}`",
            one_line(&waiting.join(", "), 200),
            shlex::try_quote(&scenario.source)?
        );
        let mut layers = user.clone();
        // Nobody is there to ask.
        layers.restore(&Assignment::new("permission_mode", "auto")?)?;
        if layers.settings().borrow == Borrow::All {
            layers.restore(&Assignment::new("borrow", "project")?)?;
        }
        // It was written for another project.
        if layers.settings().check_command().is_some() {
            layers.restore(&Assignment::of(&["check"], ""))?;
        }
        for (key, value) in &scenario.definition.settings {
            layers.restore(&Assignment { path: vec![key.clone()], value: value.clone() })?;
        }
        // Those from other agents' files went with `borrow`.
        let own = &user.settings().permissions;
        let deny = own.deny.iter().flat_map(|rule| [Some(rule.clone()), from_anywhere(rule, user)]).flatten();
        for (list, rules) in [("deny", Vec::from_iter(deny)), ("ask", own.ask.clone())] {
            let rules = Vec::from_iter(rules.into_iter().map(String::from));
            layers = layers.with(&Assignment::of(&["permissions", list], rules))?;
        }
        Ok(layers)
    }

    pub fn new(design: &Design, scenarios: &[Scenario], user: &Layers) -> Result<Self> {
        let pairs = design.rounds * scenarios.len();
        ensure!(pairs <= MOST_PAIRS, "that makes {pairs} pairs, and the limit is {MOST_PAIRS}; lower -n");
        let (mut tasks, mut comparison) = (Vec::new(), None);
        for scenario in scenarios {
            let layers = Self::layers(user, scenario)?;
            let model = layers.settings().model.clone().context("no model is set; give one with -m")?;
            let own = (model, arms(design, &layers)?);
            ensure!(
                *comparison.get_or_insert_with(|| own.clone()) == own,
                "the scenario {} sets another model or another value of the flag than the ones before it, so they \
                 cannot share a verdict; give one for all with -m or --set",
                scenario.source
            );
            tasks.push(Task::new(scenario, &layers)?);
        }
        let (model, (flag, control, treatment)) = comparison.context("no scenario is given")?;
        Ok(Self {
            id: format!("{}-{:04x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..)),
            rounds: design.rounds,
            own_files: OwnFiles::gather(&flag, user)?,
            seed: design.seed,
            model,
            treatment: if design.aa { control.clone() } else { Some(treatment) },
            flag,
            control,
            first_task: tasks.remove(0),
            other_tasks: tasks,
        })
    }

    /// With one arm at half price, the tier would pass for a saving.
    pub fn check_flex(&self, settings: &Settings) -> Result<()> {
        for model in self.models() {
            ensure!(
                settings.terms(&model).tier == ServiceTier::Flex,
                "tiller knows of no half-price tier for {model}; leave out --flex, or choose a model of OpenAI's"
            );
        }
        Ok(())
    }

    /// Its scenarios, if they are still as they were.
    pub fn reload_scenarios(&self, user: &Layers) -> Result<Vec<Scenario>> {
        let reload = |task: &Task| {
            let scenario = Scenario::load(&task.scenario, user)?;
            ensure!(
                scenario.digest()? == task.scenario_digest,
                "the scenario {} or its files have changed since this experiment began; start a new one",
                task.scenario
            );
            Ok(scenario)
        };
        self.tasks().map(reload).collect()
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Task> {
        [&self.first_task].into_iter().chain(&self.other_tasks)
    }

    pub(super) fn task_count(&self) -> usize {
        1 + self.other_tasks.len()
    }

    pub(super) fn has_several_tasks(&self) -> bool {
        !self.other_tasks.is_empty()
    }

    pub(super) fn pairs(&self) -> usize {
        self.rounds * self.task_count()
    }

    pub(super) fn task_index(&self, pair: usize) -> usize {
        pair.saturating_sub(1) % self.task_count()
    }

    pub(super) fn task(&self, pair: usize) -> &Task {
        self.task_index(pair).checked_sub(1).map_or(&self.first_task, |at| &self.other_tasks[at])
    }

    /// Its file's name, or the whole path if another has that name too.
    pub(super) fn task_name(&self, pair: usize) -> &str {
        let task = self.task(pair);
        let is_unique = self.tasks().filter(|other| other.file_name() == task.file_name()).count() == 1;
        if is_unique { task.file_name() } else { &task.scenario }
    }

    /// The arms take turns at going first, from task to task and from round to round.
    pub(super) fn order(&self, pair: usize) -> [Arm; 2] {
        let round = (pair - 1) / self.task_count();
        if (round + self.task_index(pair)).is_multiple_of(2) {
            Arm::BOTH
        } else {
            [Arm::Treatment, Arm::Control]
        }
    }

    pub(super) fn models(&self) -> impl Iterator<Item = ModelRef> {
        Arm::BOTH.into_iter().filter_map(|arm| self.setting(1, arm, "model")?.as_str()?.parse().ok())
    }

    /// The model that the arm with the change hands over to. Without one, a run would quietly be its control.
    pub(super) fn cheaper_model(&self, layers: &Layers) -> Result<Option<ModelRef>> {
        let value = self.treatment.as_ref().filter(|_| self.flag.starts_with(HandOver::KEY));
        let Some(value) = value else { return Ok(None) };
        let layers = layers.with(&Assignment::new(&self.flag, value)?)?;
        let (settings, model) = (layers.settings(), &self.model);
        let stand_in = settings.hand_over_from(model);
        ensure!(
            stand_in.is_some() || !settings.hand_over.is_on(),
            "no cheaper model is known for {model}; name one, as --flag hand_over.model=PROVIDER/MODEL"
        );
        Ok(stand_in.and_then(|stand_in| stand_in.model))
    }

    pub(super) fn is_aa(&self) -> bool {
        self.control == self.treatment
    }

    pub(super) fn value(&self, arm: Arm) -> Option<&str> {
        match arm {
            Arm::Control => self.control.as_deref(),
            Arm::Treatment => self.treatment.as_deref(),
        }
    }

    /// The arms differ in a setting that is true in one and false in the other.
    pub(super) fn is_switch(&self) -> bool {
        matches!(Arm::BOTH.map(|arm| self.shown_value(arm)), ["false", "true"] | ["true", "false"])
    }

    /// "On" is the arm with the change, unless that change turns a switch off.
    pub(super) fn arm_name(&self, arm: Arm) -> &'static str {
        match arm {
            Arm::Treatment if self.is_aa() => "off again",
            _ if self.is_switch() && self.shown_value(arm) == "true" => "on",
            Arm::Treatment if !self.is_switch() => "on",
            Arm::Control | Arm::Treatment => "off",
        }
    }

    pub(super) fn shown_value(&self, arm: Arm) -> &str {
        self.value(arm).unwrap_or("unset")
    }

    /// An arm's value for a setting, which the flag may change.
    pub(super) fn setting(&self, pair: usize, arm: Arm, key: &str) -> Option<toml::Value> {
        if self.flag == key { self.value(arm)?.parse().ok() } else { self.task(pair).settings.get(key) }
    }

    /// `small`, or `12 scenarios`
    pub(super) fn scenarios_name(&self) -> String {
        if self.has_several_tasks() {
            counted(self.task_count(), "scenario")
        } else {
            self.task_name(1).to_owned()
        }
    }

    /// Both runs of a pair get the same fixture.
    pub(super) fn fixture_seed(&self, pair: usize) -> u64 {
        u64::from(fastrand::Rng::with_seed(self.seed.wrapping_add((pair as u64) << 32)).u32(..1 << 31))
    }

    /// `code_mode_rubric: false against true, on small with local/model`
    pub(super) fn title(&self) -> String {
        let [control, treatment] = Arm::BOTH.map(|arm| match self.arm_name(arm) {
            name if self.is_switch() => name.to_owned(),
            name => format!("{name} ({})", self.shown_value(arm)),
        });
        let treatment = if self.is_aa() { "itself" } else { &treatment };
        let title = format!(
            "{}: {control} against {treatment}, on {} with {}",
            self.flag,
            self.scenarios_name(),
            self.model
        );
        one_line(&title, 300)
    }
}

/// A run has another project, so a rule about the files of the user's needs their whole path.
fn from_anywhere(rule: &Rule, user: &Layers) -> Option<Rule> {
    let pattern = rule.pattern.as_ref().filter(|pattern| !pattern.starts_with(['/', '~']))?;
    let project = Rule::for_path(Rule::READ, &user.places().project).pattern?;
    let depth = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
    (rule.scope() == RuleScope::Reading)
        .then(|| Rule::new(rule.scope(), format!("{project}/{depth}{pattern}")))
}

/// The flag's key, the control's value and the treatment's.
fn arms(design: &Design, layers: &Layers) -> Result<(String, Option<String>, String)> {
    let flag = design.flag.trim();
    if !flag.contains('=') {
        Row::named(flag.split('.').next().unwrap_or(flag))?;
        let switch = Assignment::new(flag, "true").ok();
        let switch = switch.with_context(|| {
            format!("{flag} is not true or false; give the value to try, as --flag {flag}=VALUE")
        })?;
        return Ok((switch.key(), Some("false".to_owned()), "true".to_owned()));
    }
    let change: Assignment = flag.parse()?;
    let key = change.key();
    let differs = layers.with(&change)?.settings() != layers.settings();
    // A measure that is on by default is tried against its absence.
    if !differs
        && !design.aa
        && let Some(off) = Measure::named(&key).and_then(|_| off_value(&key))
        && change.value.to_string() != off
    {
        return Ok((key, Some(off.to_owned()), change.value.to_string()));
    }
    ensure!(
        design.aa || differs,
        "{key} is {} already, so the arms would not differ; give another value, or --aa to see the noise",
        change.value
    );
    Ok((key.clone(), layers.settings().get(&key).map(|value| value.to_string()), change.value.to_string()))
}

/// Of a setting that is more than a switch, as TOML.
fn off_value(key: &str) -> Option<&'static str> {
    Row::named(key).ok()?.choices.iter().copied().find(|choice| ["\"off\"", "\"window\""].contains(choice))
}

//! The demo's script, as `assets/demo.toml` holds it.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use serde::Deserialize;

const LOG_LINES: usize = 90;

#[derive(Deserialize)]
pub struct Script {
    pub settings: String,
    pub off_script: String,
    services: Vec<String>,
    /// By region.
    down: BTreeMap<String, Vec<String>>,
    files: BTreeMap<String, String>,
    #[serde(rename = "scene")]
    pub scenes: Vec<Scene>,
}

#[derive(Deserialize)]
pub struct Scene {
    pub caption: String,
    #[serde(default)]
    pub line: String,
    /// Instead of sending a line, the user switches this setting on.
    pub flip: Option<String>,
    /// It shows the receipts of the first two prompts side by side, under these names.
    pub compares: Option<[String; 2]>,
    /// Its line opens a screen, and the scene lasts until that is closed.
    #[serde(default)]
    pub opens: bool,
    #[serde(default, rename = "reply")]
    pub replies: Vec<ScriptedReply>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ScriptedReply {
    pub text: String,
    calls: Vec<ScriptedCall>,
}

#[derive(Deserialize)]
struct ScriptedCall {
    tool: String,
    input: serde_json::Value,
    #[serde(default)]
    each: bool,
}

impl Script {
    pub fn load() -> Result<Self> {
        Ok(toml::from_str(include_str!("../../../assets/demo.toml"))?)
    }

    /// A reply's calls, as names with their arguments.
    pub fn calls(&self, reply: &ScriptedReply) -> Vec<(String, String)> {
        let made = |call: &ScriptedCall| {
            let times = if call.each { self.services.len() } else { 1 };
            let with = |service: &String| (call.tool.clone(), call.input.to_string().replace("{}", service));
            self.services.iter().take(times).map(with).collect::<Vec<_>>()
        };
        reply.calls.iter().flat_map(made).collect()
    }

    /// The scratch project, as paths with their texts.
    pub fn files(&self) -> Vec<(String, String)> {
        let mut files = Vec::from_iter(self.files.clone());
        for (region, down) in &self.down {
            for service in &self.services {
                files.push((format!("logs/{region}/{service}.log"), log(service, down.contains(service))));
            }
        }
        files
    }
}

fn log(service: &str, is_down: bool) -> String {
    let mut log = String::new();
    for line in 0..LOG_LINES {
        let (minute, second) = (line / 2, line % 2 * 30);
        let latency = 20 + (line + 3) * service.len() * 37 % 180;
        let _ = writeln!(log, "09:{minute:02}:{second:02} INFO {service} status=up latency={latency}ms");
    }
    if is_down {
        let _ = writeln!(log, "09:45:00 ERROR {service} status=down pool exhausted");
    }
    log
}

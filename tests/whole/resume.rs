//! The promise that a resumed session sends what the live one would have.

use std::fs;
use std::process::Command;

use super::model::{purpose, stock_reply};
use super::world::{BRIEF_CACHE, World};
use crate::support::{APIS, Request, Run, Server};

impl World {
    /// The first request of a second process, which resumes a copy of the session with this prompt.
    pub fn request_if_resumed(&mut self, prompt: &str) -> Option<String> {
        let id = self.session_id()?;
        // The copy has no job, and is rightly told so.
        if self.job.is_some() {
            return None;
        }
        self.await_agent();
        // Otherwise the cache could be warm for one and cold for the other.
        if let Some(cached) = self.briefly_cached {
            std::thread::sleep((BRIEF_CACHE * 2).saturating_sub(cached.elapsed()));
        }
        let (data, copy) = (&self.project.data, self.project.data.with_file_name("copy"));
        _ = fs::remove_dir_all(&copy);
        assert!(Command::new("cp").arg("-R").args([data, &copy]).status().unwrap().success());

        let server = Server::start();
        server.otherwise(|request| stock_reply(purpose(request)));
        let addresses = APIS.map(|api| format!("--set=providers.{api}.base_url={}", server.url));
        let mut resume = self.project.command(&["-p", "-r", &id, prompt]);
        let run = Run::from(resume.args(addresses).env("TILLER_DATA_DIR", &copy).output().unwrap());
        assert_eq!(run.code, Some(0), "{}", run.err);
        Some(server.requests()[0].raw.replace(copy.to_str()?, data.to_str()?))
    }

    pub fn check_resumed(&self, resumed: &str, live: &Request) {
        let same = resumed.bytes().zip(live.raw.bytes()).take_while(|(a, b)| a == b).count();
        let from = live.raw.floor_char_boundary(same.saturating_sub(200));
        let part = |body: &str| String::from_iter(body[from..].chars().take(900));
        assert!(resumed == live.raw, "resumed: …{}\n   live: …{}", part(resumed), part(&live.raw));
    }
}

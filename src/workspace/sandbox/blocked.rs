//! Guessing from a command's output that the sandbox stopped it. The kernel does not say.

use super::{Kind, Sandbox};

const OFFLINE: [&str; 12] = [
    "network is unreachable",
    "could not resolve host",
    "couldn't resolve host",
    "temporary failure in name resolution",
    "name or service not known",
    "failed to lookup address",
    "enotfound",
    "eai_again",
    "enetunreach",
    "connection refused",
    "econnrefused",
    "failed to connect to",
];

impl Sandbox {
    /// As a clause.
    pub fn network_limit(&self) -> Option<&'static str> {
        (!self.network).then_some(match self.kind {
            Kind::Bubblewrap => "has no network, and a loopback that only its commands share",
            Kind::Landlock | Kind::Seatbelt => "has no network, not even loopback",
        })
    }

    /// What the sandbox forbids that would explain the output, as a clause. Unless the command
    /// failed, that takes a sure sign.
    pub fn explain(&self, output: &str, failed: bool) -> Option<String> {
        let output = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        let mounts = self.kind == Kind::Bubblewrap;
        let write = if mounts {
            says(&["read-only file system"]) || (failed && says(&["device or resource busy"]))
        } else {
            says(&[": permission denied", ": operation not permitted"])
                || (failed && says(&["permission denied"]))
        };
        let offline = failed && (says(&OFFLINE) || (!mounts && says(&["operation not permitted"])));
        let folders: Vec<_> = self.writable.iter().map(|folder| folder.display().to_string()).collect();
        let except =
            if self.kind == Kind::Landlock { "" } else { " (not to git's hooks and config, or .tiller)" };
        let limits = [
            write.then(|| format!("writes only to {}{except}", folders.join(", "))),
            self.network_limit().filter(|_| offline).map(str::to_owned),
        ];
        let limits: Vec<String> = limits.into_iter().flatten().collect();
        (!limits.is_empty()).then(|| limits.join(", and "))
    }
}

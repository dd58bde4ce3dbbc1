//! Guessing from a command's output that the sandbox stopped it. The kernel does not say.

use super::{Kind, Sandbox};

const OFFLINE: [&str; 9] = [
    "network is unreachable",
    "could not resolve host",
    "couldn't resolve host",
    "temporary failure in name resolution",
    "name or service not known",
    "failed to lookup address",
    "enotfound",
    "eai_again",
    "enetunreach",
];
/// A server on the host, or else one in the sandbox that is not up yet.
const REFUSED: [&str; 3] = ["connection refused", "econnrefused", "failed to connect to"];

impl Sandbox {
    /// As a clause.
    pub fn network_limit(&self) -> Option<&'static str> {
        (!self.network).then_some(match self.kind {
            Kind::Bubblewrap => "has no network, and a loopback that only its commands share",
            Kind::Landlock | Kind::Seatbelt => "has no network, not even loopback",
        })
    }

    /// What the sandbox forbids that would explain the output, as a clause. Unless the command
    /// failed, that takes a sure sign. `serving` says that a background job is running.
    pub fn explain(&self, output: &str, failed: bool, serving: bool) -> Option<String> {
        let output = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        let mounts = self.kind == Kind::Bubblewrap;
        let write = if mounts {
            says(&["read-only file system"]) || (failed && says(&["device or resource busy"]))
        } else {
            says(&[": permission denied", ": operation not permitted"])
                || (failed && says(&["permission denied"]))
        };
        let refused = if mounts {
            !serving && says(&REFUSED)
        } else {
            says(&REFUSED) || says(&["operation not permitted"])
        };
        let offline = says(&OFFLINE) || (failed && refused);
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

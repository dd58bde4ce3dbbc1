//! Which stores of credentials a command is known to use, and the hosts that it uses them for.

use std::env;
use std::path::Path;
use std::process::Stdio;

use url::Url;

use super::stores::{Found, texts_of};
use super::wildcard;
use crate::programs;
use crate::settings::Places;
use crate::workspace::{AddedRemote, Destination, git};

const CONNECTING: [&str; 7] = ["push", "pull", "fetch", "clone", "ls-remote", "submodule", "lfs"];
const COMMITTING: [&str; 7] = ["commit", "merge", "rebase", "cherry-pick", "revert", "am", "pull"];

#[derive(Clone, Debug, Default)]
pub struct Use {
    pub stores: Vec<Found>,
    /// Those that the stores' own files, or the repository's remotes, name.
    pub hosts: Vec<Destination>,
    /// Those that only the command names.
    pub named_hosts: Vec<Destination>,
    /// For a rule that covers such commands.
    pub(super) patterns: Vec<String>,
}

impl Use {
    /// Adds what one command uses, which runs in `folder`.
    pub(super) fn add(&mut self, words: &[String], folder: &Path, found: &[Found], places: &Places) {
        if let [program, verb, arguments @ ..] = words
            && program == "git"
        {
            return self.add_git(verb, arguments, folder, found, places);
        }
        let text = words.join(" ");
        for found in found {
            let store = found.store;
            let Some(pattern) = store.used_by.iter().find(|pattern| wildcard::matches(pattern, &text)) else {
                continue;
            };
            let mut hosts = hosts_in(&texts_of(&store.hosts_in, places));
            if !store.named_in.is_empty() {
                let wanted = texts_of(&store.named_in, places) + &text;
                hosts.retain(|to| wanted.contains(&to.host.to_string()));
                if hosts.is_empty() {
                    continue;
                }
            }
            hosts.extend(store.hosts.iter().filter_map(|host| destination(host, 443)));
            hosts.into_iter().for_each(|host| push_new(&mut self.hosts, host));
            self.add_store(found, pattern.clone());
        }
    }

    fn add_store(&mut self, found: &Found, pattern: String) {
        if self.stores.iter().all(|known| known.store.name != found.store.name) {
            self.stores.push(found.clone());
        }
        push_new(&mut self.patterns, pattern);
    }

    fn add_git(&mut self, verb: &str, arguments: &[String], folder: &Path, found: &[Found], places: &Places) {
        let used_for =
            |purpose: String| found.iter().filter(move |found| found.store.used_by.contains(&purpose));
        if !found.iter().flat_map(|found| &found.store.used_by).any(|user| user.starts_with("[git")) {
            return;
        }
        let pattern = format!("git {verb} *");
        if let Some(program) = signer(verb, arguments, folder) {
            used_for(format!("[git signing with {program}]"))
                .for_each(|found| self.add_store(found, pattern.clone()));
        }
        // A command can make another repository, with any remote.
        let is_projects =
            folder.ancestors().find(|folder| folder.join(".git").exists()) == Some(&places.project);
        for (address, is_remote) in addresses(verb, arguments, folder, places) {
            let Some((protocol, to)) = remote(&address) else { continue };
            for found in used_for(format!("[git over {protocol}]")) {
                let named = || hosts_in(&texts_of(&found.store.hosts_in, places));
                if protocol == "ssh" || named().iter().any(|named| named.host == to.host) {
                    self.add_store(found, pattern.clone());
                    push_new(
                        if is_remote && is_projects { &mut self.hosts } else { &mut self.named_hosts },
                        to.clone(),
                    );
                }
            }
        }
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// `ssh` or `gpg`, if this use of git signs.
fn signer(verb: &str, arguments: &[String], folder: &Path) -> Option<&'static str> {
    let has = |long: &str, letters: &[char]| {
        let is_short =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && !word.contains(' ');
        arguments.iter().any(|word| word.starts_with(long) || (is_short(word) && word.contains(letters)))
    };
    let (is_asked, key) = match verb {
        "tag" if arguments.is_empty() || has("--list", &['l', 'd', 'v']) => return None,
        "tag" => (has("--sign", &['s', 'u']), "tag.gpgsign"),
        _ if COMMITTING.contains(&verb) && !has("--no-gpg-sign", &[]) => {
            (has("--gpg-sign", &['S']), "commit.gpgsign")
        }
        _ => return None,
    };
    let config =
        |arguments: &[&str]| git::text(folder, &[&["config"], arguments].concat()).unwrap_or_default();
    let signs = is_asked || config(&["--type=bool", key]) == "true";
    signs.then(|| if config(&["gpg.format"]) == "ssh" { "ssh" } else { "gpg" })
}

/// Where this use of git connects, each with whether it is a remote that the user gave the repository.
fn addresses(verb: &str, arguments: &[String], folder: &Path, places: &Places) -> Vec<(String, bool)> {
    if !CONNECTING.contains(&verb) {
        return Vec::new();
    }
    let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
    let is_address = |word: &&String| word.contains("://") || (word.contains('@') && word.contains(':'));
    let first = operands().next().filter(|word| word.contains(':') && verb != "submodule" && verb != "lfs");
    let written = operands().find(is_address).or(first);
    let is_local = verb == "submodule" && !operands().any(|word| word == "update");
    if written.is_some()
        || verb == "clone"
        || is_local
        || operands().next().is_some_and(|word| word.starts_with(['.', '/']))
    {
        return written.map(|address| (address.clone(), false)).into_iter().collect();
    }
    let listing = git::text(folder, &["remote", "-v"]).unwrap_or_default();
    let direction = if verb == "push" { "(push)" } else { "(fetch)" };
    let remotes = listing.lines().filter(|line| line.contains(direction)).filter_map(|line| {
        let mut words = line.split_whitespace();
        words.next().zip(words.next())
    });
    let (named, others): (Vec<_>, Vec<_>) =
        remotes.partition(|(name, _)| operands().any(|word| word == name));
    let remotes = if named.is_empty() { others } else { named };
    remotes
        .into_iter()
        .map(|(name, address)| (address.to_owned(), !AddedRemote::is_recorded(name, places)))
        .collect()
}

/// The protocol, and the place.
fn remote(address: &str) -> Option<(&'static str, Destination)> {
    let url = match address.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(address).ok()?,
        (host, _) if !host.contains('/') => Url::parse(&format!("ssh://{host}")).ok()?,
        _ => return None,
    };
    let host = url.host_str()?;
    match url.scheme() {
        "http" | "https" => {
            Some(("https", Destination { host: host.parse().ok()?, port: url.port_or_known_default()? }))
        }
        "ssh" | "git+ssh" => {
            let written = Destination { host: host.parse().ok()?, port: 22 };
            let to = ssh_alias(&written).unwrap_or(written);
            Some(("ssh", Destination { port: url.port().unwrap_or(to.port), ..to }))
        }
        _ => None,
    }
}

/// What the user's SSH settings make of a name.
fn ssh_alias(written: &Destination) -> Option<Destination> {
    let settings = env::home_dir()?.join(".ssh/config");
    settings.is_file().then_some(())?;
    let mut ssh = programs::command("ssh").ok()?;
    ssh.args(["-G", "-o", "CanonicalizeHostname=no", "-F"])
        .arg(settings)
        .arg("--")
        .arg(written.host.to_string());
    let printed = ssh.current_dir("/").stdin(Stdio::null()).output().ok()?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    let value = |key| printed.lines().find_map(|line| line.strip_prefix(key));
    Some(Destination { host: value("hostname ")?.parse().ok()?, port: value("port ")?.parse().ok()? })
}

/// In addresses, in the lines of a `.netrc`, and as the top keys of YAML.
fn hosts_in(text: &str) -> Vec<Destination> {
    let mut hosts = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        for (at, _) in line.match_indices("//") {
            let starts_address = line[..at].ends_with([':', '"', ' ']) || at == 0;
            let authority =
                line[at + 2..].split(['/', ' ', '"', '\'', ',']).next().filter(|_| starts_address);
            let port = if line[..at].ends_with("http:") { 80 } else { 443 };
            hosts.extend(authority.and_then(|authority| destination(authority.rsplit('@').next()?, port)));
        }
        let words = Vec::from_iter(line.split_whitespace());
        hosts.extend(
            words.windows(2).filter(|pair| pair[0] == "machine").filter_map(|pair| destination(pair[1], 443)),
        );
        let key = line.trim_end().strip_suffix(':').filter(|key| key.contains(['.', ':']));
        hosts.extend(key.and_then(|key| destination(key.trim_matches('"'), 443)));
    }
    hosts
}

fn destination(authority: &str, usual_port: u16) -> Option<Destination> {
    let with_port = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((authority, usual_port));
    Some(Destination { host: host.parse().ok()?, port })
}

//! What changed from one request to the next, as a unified diff with a section for each block.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use similar::TextDiff;

use crate::accounting::{Billed, BlockId, Ledger};
use crate::text::one_line;

pub fn changes(ledger: &Ledger, before: Option<&Billed>, request: &Billed) -> String {
    let blocks = |request| ledger.blocks_of(request).into_iter().map(|(block, _)| block).collect::<Vec<_>>();
    let (old, new) = (before.map(blocks).unwrap_or_default(), blocks(request));
    let (in_old, in_new): (HashSet<_>, HashSet<_>) = (old.iter().collect(), new.iter().collect());
    // A stub stands in the place of its result, and a reloaded file in that of its old text.
    let place = |block: &BlockId| {
        let tag = ledger.tag(*block);
        (&tag.origin, &tag.name, tag.source)
    };
    let mut added: HashMap<_, _> =
        new.iter().filter(|block| !in_old.contains(block)).map(|block| (place(block), *block)).collect();
    let gone = old.iter().filter(|block| !in_new.contains(block));
    let mut pairs: Vec<_> = gone.map(|block| (Some(*block), added.remove(&place(block)))).collect();
    let paired: HashSet<_> = pairs.iter().filter_map(|(_, new)| *new).collect();
    let appended = new.iter().filter(|block| !in_old.contains(block) && !paired.contains(block));
    pairs.extend(appended.map(|block| (None, Some(*block))));
    pairs.into_iter().filter_map(|(old, new)| section(ledger, old, new)).collect()
}

fn section(ledger: &Ledger, old: Option<BlockId>, new: Option<BlockId>) -> Option<String> {
    let tag = ledger.tag(new.or(old)?);
    let name = one_line(&format!("{}: {}", tag.origin.title(), ledger.label(tag)), 70);
    let text = |block: Option<BlockId>| {
        let text = block.and_then(|block| ledger.text(ledger.tag(block)));
        text.map(|text| format!("{}\n", text.trim_end_matches('\n'))).unwrap_or_default()
    };
    let (old, new) = (text(old), text(new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(20)).diff_lines(&old, &new);
    Some(diff.unified_diff().header(&name, &name).to_string())
}

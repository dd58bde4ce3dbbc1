//! The blocks of one request as the rows of a list.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::accounting::{Billed, BlockId, Carried, Ledger, Spending};
use crate::session::Origin;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Origin,
    /// Which is also the order of their shares.
    Tokens,
    Cost,
    Sent,
}

impl Order {
    pub fn next(self) -> Self {
        match self {
            Self::Origin => Self::Tokens,
            Self::Tokens => Self::Cost,
            Self::Cost => Self::Sent,
            Self::Sent => Self::Origin,
        }
    }
}

#[derive(Clone, Copy)]
pub struct BlockFigures {
    pub block: BlockId,
    pub tokens: u64,
    pub carried: Carried,
}

pub struct Group {
    pub origin: Origin,
    pub tokens: u64,
    pub carried: Carried,
    /// Its one block bears the origin's name, and needs no heading.
    is_one_block: bool,
    /// Costliest first.
    pub items: Vec<BlockFigures>,
}

#[derive(Clone, Copy)]
pub enum ListRow {
    /// By its place among the groups, with how many of its blocks are listed.
    Group(usize, usize),
    Block(BlockFigures),
}

#[derive(Default)]
pub struct Blocks {
    /// Largest first.
    pub groups: Vec<Group>,
    sent: Vec<BlockFigures>,
}

impl Blocks {
    pub fn of(request: &Billed, ledger: &Ledger, spending: &Spending) -> Self {
        let item = |(block, tokens)| BlockFigures { block, tokens, carried: spending.block(block) };
        let sent: Vec<_> = ledger.blocks_of(request).into_iter().map(item).collect();
        let group = |(origin, tokens): &(Origin, u64)| {
            let mut items: Vec<_> =
                sent.iter().filter(|item| ledger.tag(item.block).origin == *origin).copied().collect();
            items.sort_by(|a, b| b.carried.compare(&a.carried));
            let mut carried = if items.is_empty() { spending.origin(origin) } else { Carried::default() };
            for item in items.iter() {
                carried += item.carried;
            }
            let is_one_block = matches!(&items[..], [only] if *ledger.tag(only.block).name == *origin.name());
            Group { origin: origin.clone(), tokens: *tokens, carried, is_one_block, items }
        };
        let mut groups: Vec<_> = request.origins.iter().map(group).collect();
        groups.sort_by_key(|group| Reverse(group.tokens));
        Self { groups, sent }
    }

    /// By origin, a group that is not `opened` lists as many of its blocks as lets all groups fit in `height`.
    pub fn rows(&self, order: Order, opened: &HashSet<Origin>, height: usize) -> Vec<ListRow> {
        let mut items = self.sent.clone();
        match order {
            Order::Origin => return self.grouped(opened, height),
            Order::Tokens => items.sort_by_key(|item| Reverse(item.tokens)),
            Order::Cost => items.sort_by(|a, b| b.carried.compare(&a.carried)),
            Order::Sent => {}
        }
        items.into_iter().map(ListRow::Block).collect()
    }

    fn grouped(&self, opened: &HashSet<Origin>, height: usize) -> Vec<ListRow> {
        // What a person can act on is listed even on a small screen: results to drop, files to shorten.
        let at_least = |group: &Group| match group.origin {
            _ if group.is_one_block => 1,
            Origin::Instructions => group.items.len(),
            Origin::ToolResults => group.items.len().min(3),
            _ => 0,
        };
        let mut listed: Vec<_> = self.groups.iter().map(at_least).collect();
        // Each free row goes to the group with the costliest block that is not listed yet.
        for _ in self.groups.iter().filter(|group| !group.is_one_block).count() + listed.iter().sum::<usize>()
            ..height
        {
            let next = self
                .groups
                .iter()
                .zip(&mut listed)
                .filter_map(|(group, listed)| Some((group.items.get(*listed)?.carried, listed)));
            let Some((_, listed)) = next.max_by(|a, b| a.0.compare(&b.0)) else { break };
            *listed += 1;
        }
        let rows = self.groups.iter().zip(listed).enumerate().flat_map(|(at, (group, listed))| {
            let listed = if opened.contains(&group.origin) { group.items.len() } else { listed };
            let heading = (!group.is_one_block).then_some(ListRow::Group(at, listed));
            heading.into_iter().chain(group.items[..listed].iter().copied().map(ListRow::Block))
        });
        rows.collect()
    }
}

//! Which lines of a file belong under which, as far as indentation tells.

use super::indentation::indent_of;

pub struct Outline {
    /// For each line, the one whose block it is in.
    parents: Vec<Option<usize>>,
    /// For each line, the first after its block, if it has one.
    ends: Vec<Option<usize>>,
}

impl Outline {
    pub fn new(lines: &[&str]) -> Self {
        let (mut parents, mut ends) = (Vec::new(), vec![None; lines.len()]);
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            let depth = depth(line);
            while let Some((closed, _)) = open.pop_if(|(_, its)| depth.is_some_and(|depth| depth <= *its)) {
                ends[closed] = ends[closed].and(Some(at));
            }
            let parent = open.last().map(|(parent, _)| *parent);
            parents.push(parent);
            if let Some(depth) = depth {
                if let Some(parent) = parent {
                    ends[parent] = Some(lines.len());
                }
                open.push((at, depth));
            }
        }
        Self { parents, ends }
    }

    pub fn has_block(&self, line: usize) -> bool {
        self.ends[line].is_some()
    }

    /// The end of the line's block. For a line without one, that of the block which it is in.
    pub fn reach(&self, line: usize) -> usize {
        self.ends[line].or_else(|| self.ends[self.parents[line]?]).unwrap_or(self.ends.len())
    }

    pub fn are_siblings(&self, one: usize, other: usize) -> bool {
        self.parents[one] == self.parents[other]
    }
}

/// `None` for a blank line. A bracket that is level with a heading still belongs under it.
fn depth(line: &str) -> Option<usize> {
    let text = line.trim();
    let goes_on = text.starts_with([')', ']', '{', '}']) || text == "where";
    (!text.is_empty()).then(|| 2 * indent_of(line).len() + usize::from(goes_on))
}

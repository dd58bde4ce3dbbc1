//! A list stored as its difference from an earlier one, which keeps a log linear in what was said.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta<T>(pub Vec<Run<T>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Run<T> {
    /// The start and length of a stretch of the earlier list.
    Keep(usize, usize),
    New(T),
}

impl<T: Clone + Eq + Hash> Delta<T> {
    pub fn between(before: &[T], after: &[T]) -> Self {
        let shared = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        let mut runs = Vec::from_iter((shared > 0).then_some(Run::Keep(0, shared)));
        let places: HashMap<&T, usize> =
            before.iter().enumerate().skip(shared).rev().map(|(at, item)| (item, at)).collect();
        for item in &after[shared..] {
            match runs.last_mut() {
                Some(Run::Keep(start, length)) if before.get(*start + *length) == Some(item) => *length += 1,
                _ => {
                    runs.push(places.get(item).map_or_else(|| Run::New(item.clone()), |at| Run::Keep(*at, 1)))
                }
            }
        }
        Self(runs)
    }
}

impl<T: Clone> Delta<T> {
    /// How many leading items stay as they were.
    pub fn shared_prefix(&self) -> usize {
        match self.0.first() {
            Some(Run::Keep(0, length)) => *length,
            _ => 0,
        }
    }

    /// Turns the earlier list into the later one, in time proportional to what follows the shared
    /// prefix. Returns false, and leaves the list alone, if the delta does not fit it.
    #[must_use]
    pub fn apply(&self, list: &mut Vec<T>) -> bool {
        let shared = self.shared_prefix();
        if shared > list.len() {
            return false;
        }
        let mut rest = Vec::new();
        for run in self.0.iter().skip(usize::from(shared > 0)) {
            match run {
                Run::New(item) => rest.push(item.clone()),
                Run::Keep(start, length) => match list.get(*start..start.saturating_add(*length)) {
                    Some(kept) => rest.extend_from_slice(kept),
                    None => return false,
                },
            }
        }
        list.truncate(shared);
        list.append(&mut rest);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_list_is_rebuilt_from_any_other() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [mut before, after] =
                [(); 2].map(|()| (0..rng.usize(..12)).map(|_| rng.u8(..5)).collect::<Vec<_>>());
            assert!(Delta::between(&before, &after).apply(&mut before));
            assert_eq!(before, after);
        }
    }

    #[test]
    fn a_change_in_the_middle_stores_only_itself() {
        let delta = Delta::between(&[1, 2, 3, 4], &[1, 9, 3, 4]);
        assert_eq!(delta.0, [Run::Keep(0, 1), Run::New(9), Run::Keep(2, 2)]);
        assert!(!delta.apply(&mut vec![1]));
    }
}

//! Changing a sample at random: by bytes, by lines and, inside a line of JSON, by values.

use fastrand::Rng;
use serde_json::{Value, json};

const AWKWARD: &[&str] = &[
    "\n",
    "\r",
    "\0",
    "\t",
    "\x1b[2J",
    "\u{feff}",
    "日",
    "👩‍👩‍👧",
    "\u{301}",
    "\u{202e}",
    "\\",
    "\"",
    "\\ud800",
];

pub fn mutant(rng: &mut Rng, samples: &[String], words: &[&str]) -> Vec<u8> {
    let mut input = pick(rng, samples).clone().into_bytes();
    let is_json = input.windows(2).any(|pair| pair == b"{\"");
    for _ in 0..rng.usize(1..8) {
        // Most changes of bytes would only break the JSON, and so reach no further than its parser.
        match rng.u8(..10) {
            0..2 => change_lines(rng, &mut input, samples),
            2..9 if is_json => change_value(rng, &mut input, words),
            _ => change_bytes(rng, &mut input, samples, words),
        }
    }
    input
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

fn some_of(rng: &mut Rng, length: usize) -> std::ops::Range<usize> {
    let start = rng.usize(..=length);
    start..(start + rng.usize(..24)).min(length)
}

fn change_bytes(rng: &mut Rng, input: &mut Vec<u8>, samples: &[String], words: &[&str]) {
    let place = some_of(rng, input.len());
    let other = pick(rng, samples).as_bytes();
    let new = match rng.u8(..12) {
        0 => return input.truncate(place.start),
        1 => Vec::new(),
        2 => vec![rng.u8(..)],
        3 => other[some_of(rng, other.len())].to_vec(),
        4 => pick(rng, words).repeat(rng.usize(..300)).into_bytes(),
        5 => input[place.clone()].repeat(rng.usize(..40)),
        6 | 7 => pick(rng, AWKWARD).as_bytes().to_vec(),
        _ => pick(rng, words).as_bytes().to_vec(),
    };
    let end = if new.is_empty() || rng.u8(..4) == 0 { place.end } else { place.start };
    input.splice(place.start..end, new);
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split(|byte| *byte == b'\n').collect()
}

fn change_lines(rng: &mut Rng, input: &mut Vec<u8>, samples: &[String]) {
    let mut all = lines(input);
    let (one, another) = (rng.usize(..all.len()), rng.usize(..all.len()));
    match rng.u8(..4) {
        0 => _ = all.remove(one),
        1 => all.swap(one, another),
        2 => all.insert(one, all[another]),
        _ => {
            let foreign = lines(pick(rng, samples).as_bytes());
            all.insert(one, foreign[rng.usize(..foreign.len())]);
        }
    }
    *input = all.join(&b'\n');
}

fn change_value(rng: &mut Rng, input: &mut Vec<u8>, words: &[&str]) {
    let parse = |line: &[u8]| {
        let start = line.iter().position(|byte| b"{[".contains(byte))?;
        Some((start, serde_json::from_slice::<Value>(&line[start..]).ok()?))
    };
    let mut all = lines(input);
    let mut some_line = || (0..4).map(|_| rng.usize(..all.len())).find_map(|at| Some((at, parse(all[at])?)));
    let (Some((at, (start, mut value))), Some((_, (_, mut donor)))) = (some_line(), some_line()) else {
        return;
    };
    let target = descend(rng, &mut value);
    *target = match (rng.u8(..8), &*target) {
        (0..4, Value::Number(number)) => match rng.u8(..4) {
            0 => json!(number.as_u64().unwrap_or(0).wrapping_sub(rng.u64(..3))),
            1 => json!(rng.u8(..40)),
            _ => pick(
                rng,
                &[json!(0), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX), json!(-1), json!(1e308)],
            )
            .clone(),
        },
        (0..3, Value::String(_)) => json!(pick(rng, words)),
        (3, Value::String(text)) => json!(format!("{text}{}", pick(rng, AWKWARD))),
        (0..4, Value::Bool(on)) => json!(!on),
        (0..4, Value::Array(items)) => json!([items.as_slice(); 2].concat()),
        (4 | 5, _) => descend(rng, &mut donor).clone(),
        _ => pick(rng, &[json!(null), json!(""), json!([]), json!({}), json!(0)]).clone(),
    };
    let line = [&all[at][..start], value.to_string().as_bytes()].concat();
    all[at] = &line;
    *input = all.join(&b'\n');
}

/// Some value inside this one, most often a leaf.
fn descend<'a>(rng: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let size = value.as_array().map(Vec::len).or(value.as_object().map(|map| map.len())).unwrap_or(0);
    if size == 0 || rng.u8(..10) == 0 {
        return value;
    }
    let at = rng.usize(..size);
    let child = match value {
        Value::Object(map) => map.values_mut().nth(at).unwrap(),
        list => &mut list[at],
    };
    descend(rng, child)
}

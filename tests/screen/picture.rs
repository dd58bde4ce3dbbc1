//! The manual's pictures: the demo's real screens as SVG. `just picture` runs this.

use std::fmt::Write;

use vt100::{Cell, Color};

use super::first_run::play_demo;
use super::settled;
use crate::support::{Project, Terminal, wait_for};

const SIZE: (u16, u16) = (132, 44);
/// A cell's width and height, and the margin, in pixels.
const WIDE: u16 = 9;
const HIGH: u16 = 19;
const MARGIN: u16 = 14;
const BACKGROUND: &str = "#1b1d23";
const FOREGROUND: &str = "#d5d8de";

fn hex(colour: Color) -> Option<String> {
    let Color::Rgb(red, green, blue) = colour else { return None };
    Some(format!("#{red:02x}{green:02x}{blue:02x}"))
}

/// The colours of a cell's glyph and of its background.
fn colours(cell: &Cell) -> (String, String) {
    let ink = hex(cell.fgcolor()).unwrap_or(FOREGROUND.to_owned());
    let paper = hex(cell.bgcolor()).unwrap_or(BACKGROUND.to_owned());
    if cell.inverse() { (paper, ink) } else { (ink, paper) }
}

/// Lines and bars as rectangles within a cell, since a font's own leave gaps between rows.
fn shapes(symbol: &str) -> Vec<[u16; 4]> {
    let (x, y) = (WIDE / 2, HIGH / 2);
    let (left, right, up, down) =
        ([0, y, x + 1, 1], [x, y, WIDE - x, 1], [x, 0, 1, y + 1], [x, y, 1, HIGH - y]);
    match symbol.parse() {
        Ok('─') => vec![left, right],
        Ok('│') => vec![up, down],
        Ok('┃') => vec![[x - 1, 0, 3, HIGH]],
        Ok('├') => vec![up, down, right],
        Ok('┤') => vec![up, down, left],
        Ok('╭') => vec![right, down],
        Ok('╮') => vec![left, down],
        Ok('╰') => vec![right, up],
        Ok('╯') => vec![left, up],
        Ok(bar @ '▉'..='▏') => vec![[0, 0, ('▐' as u16 - bar as u16) * WIDE / 8, HIGH]],
        Ok(bar @ '▁'..='█') => {
            let height = (bar as u16 - '▀' as u16) * HIGH / 8;
            vec![[0, HIGH - height, WIDE, height]]
        }
        _ => Vec::new(),
    }
}

fn row(screen: &vt100::Screen, row: u16) -> String {
    let cells: Vec<_> =
        (0..SIZE.0).filter_map(|column| Some((column * WIDE, screen.cell(row, column)?))).collect();
    let look = |cell: &Cell| (colours(cell), cell.bold());
    let mut svg = String::new();
    for run in cells.chunk_by(|a, b| look(a.1) == look(b.1)) {
        let ((ink, paper), bold) = look(run[0].1);
        if paper != BACKGROUND {
            let (x, y, width) = (run[0].0, row * HIGH, run.len() as u16 * WIDE);
            write!(svg, r#"<path fill="{paper}" d="M{x} {y}h{width}v{HIGH}h-{width}z"/>"#).unwrap();
        }
        let (mut path, mut places, mut text) = (String::new(), Vec::new(), String::new());
        for (left, cell) in run {
            let shapes = shapes(cell.contents());
            for [x, y, width, height] in &shapes {
                write!(path, "M{} {}h{width}v{height}h-{width}z", left + x, row * HIGH + y).unwrap();
            }
            if shapes.is_empty() && !cell.contents().trim().is_empty() {
                places.push(left.to_string());
                text += &cell.contents().replace('&', "&amp;").replace('<', "&lt;");
            }
        }
        if !path.is_empty() {
            write!(svg, r#"<path fill="{ink}" d="{path}"/>"#).unwrap();
        }
        if !text.is_empty() {
            let weight = if bold { 700 } else { 400 };
            let (x, y) = (places.join(" "), row * HIGH + 14);
            write!(svg, r#"<text x="{x}" y="{y}" fill="{ink}" font-weight="{weight}">{text}</text>"#)
                .unwrap();
        }
    }
    svg + "\n"
}

#[test]
#[ignore = "writes docs/*.svg"]
fn draw_the_pictures() {
    let project = Project::new();
    project.configure("theme = 'dusk'");
    let terminal = Terminal::start(&project, &["demo"], SIZE);
    play_demo(&terminal, 1..7);
    terminal.expect_gone("interrupts");
    terminal.expect("› /settings");
    // Code is highlighted on another thread.
    wait_for("the code's colours", || {
        let row = terminal.text().lines().position(|row| row.contains("for service in")).unwrap();
        let screen = terminal.screen();
        let start = terminal.text().lines().nth(row).unwrap().chars().position(|c| c == 'f').unwrap();
        screen.cell(row as u16, start as u16).unwrap().fgcolor() != Color::Default
    });
    save(&terminal, "screen", "tiller playing its scripted demo");
    terminal.press("enter");
    terminal.expect("code_mode_rubric");
    save(&terminal, "settings", "The settings screen");
    terminal.press("esc");
    terminal.expect("› /inspect");
    terminal.press("enter");
    terminal.expect("Press Esc.");
    terminal.expect_gone("eplaying");
    save(&terminal, "inspector", "The inspector");
}

fn save(terminal: &Terminal, name: &str, title: &str) {
    settled(terminal);
    let screen = terminal.screen();
    let rows: String = (0..SIZE.1).map(|index| row(&screen, index)).collect();
    let (width, height) = (SIZE.0 * WIDE + 2 * MARGIN, SIZE.1 * HIGH + 2 * MARGIN);
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="15" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<title>{title}</title>
<rect width="{width}" height="{height}" rx="10" fill="{BACKGROUND}"/>
<g shape-rendering="crispEdges" transform="translate({MARGIN} {MARGIN})">
{rows}</g>
</svg>
"#
    );
    std::fs::write(format!("{}/docs/{name}.svg", env!("CARGO_MANIFEST_DIR")), svg).unwrap();
}

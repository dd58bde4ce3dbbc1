//! The manual's pictures: the demo's real screens as SVG. `just picture` runs this.

use std::fmt::Write;

use vt100::{Cell, Color};

use super::first_run::play_demo;
use super::settled;
use crate::support::{Project, Terminal, wait_for};

const SIZE: (u16, u16) = (124, 40);
/// A cell's width and height, and the margin, in pixels.
const WIDE: u16 = 9;
const HIGH: u16 = 19;
const MARGIN: u16 = 14;
const BACKGROUND: &str = "#1b1d23";
const FOREGROUND: &str = "#d5d8de";
const PALETTE: [&str; 8] =
    [BACKGROUND, "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", FOREGROUND];

fn ink(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        Color::Idx(index) => PALETTE[usize::from(index) % 8],
        Color::Default | Color::Rgb(..) => FOREGROUND,
    };
    format!("{colour}{}", if cell.dim() { "99" } else { "" })
}

/// Lines and bars as rectangles within a cell, since a font's own leave gaps between rows.
fn shapes(symbol: &str) -> Vec<[u16; 4]> {
    let (x, y) = (WIDE / 2, HIGH / 2);
    let (across, down) = ([0, y, WIDE, 1], [x, 0, 1, HIGH]);
    match symbol.parse() {
        Ok('─') => vec![across],
        Ok('│') => vec![down],
        Ok('├') => vec![down, [x + 1, y, x, 1]],
        Ok('┴') => vec![across, [x, 0, 1, y]],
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
    let look = |cell: &Cell| (ink(cell), cell.bold(), cell.inverse());
    let mut svg = String::new();
    for run in cells.chunk_by(|a, b| look(a.1) == look(b.1)) {
        let (ink, bold, inverse) = look(run[0].1);
        let (mut path, mut places, mut text) = (String::new(), Vec::new(), String::new());
        for (left, cell) in run {
            let shapes = if inverse { vec![[0, 0, WIDE, HIGH]] } else { shapes(cell.contents()) };
            for [x, y, width, height] in &shapes {
                write!(path, "M{} {}h{width}v{height}h-{width}z", left + x, row * HIGH + y).unwrap();
            }
            if (inverse || shapes.is_empty()) && !cell.contents().trim().is_empty() {
                places.push(left.to_string());
                text += &cell.contents().replace('&', "&amp;").replace('<', "&lt;");
            }
        }
        if !path.is_empty() {
            write!(svg, r#"<path fill="{ink}" d="{path}"/>"#).unwrap();
        }
        if !text.is_empty() {
            let (fill, weight) = (if inverse { BACKGROUND } else { &ink }, if bold { 700 } else { 400 });
            let (x, y) = (places.join(" "), row * HIGH + 14);
            write!(svg, r#"<text x="{x}" y="{y}" fill="{fill}" font-weight="{weight}">{text}</text>"#)
                .unwrap();
        }
    }
    svg + "\n"
}

#[test]
#[ignore = "writes docs/*.svg"]
fn draw_the_pictures() {
    let project = Project::new();
    let terminal = Terminal::start(&project, &["demo"], SIZE);
    play_demo(&terminal, 1..7);
    terminal.expect_gone("interrupts");
    terminal.expect("› /settings");
    // Code is highlighted on another thread.
    wait_for("the code's colours", || {
        let row = terminal.text().lines().position(|row| row.contains("for service in")).unwrap();
        let screen = terminal.screen();
        (0..SIZE.0 / 2).any(|column| screen.cell(row as u16, column).unwrap().fgcolor() != Color::Default)
    });
    save(&terminal, "screen", "tiller playing its scripted demo");
    terminal.press("f2");
    terminal.expect("code_mode_rubric");
    save(&terminal, "settings", "The settings screen");
    terminal.press("f3");
    terminal.expect("Inspector");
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
<g transform="translate({MARGIN} {MARGIN})">
{rows}</g>
</svg>
"#
    );
    std::fs::write(format!("{}/docs/{name}.svg", env!("CARGO_MANIFEST_DIR")), svg).unwrap();
}

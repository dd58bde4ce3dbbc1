//! Stacked bars as inline SVG.

use super::markup::{class, escape};
use super::scale::Unit;
use crate::accounting::BillPart;

const WIDEST_BAR: f64 = 48.0;
const LEFT: f64 = 64.0;
const WIDTH: f64 = 900.0;
const TOP: f64 = 20.0;
const HEIGHT: f64 = 200.0;

pub(super) struct BarChart<'a> {
    /// What a screen reader says.
    pub label: &'a str,
    /// From the bottom of a bar to its top. `None` is a whole bill.
    pub layers: Vec<Option<BillPart>>,
    pub bars: Vec<Bar>,
    pub unit: Unit,
    /// They end the legend.
    pub remarks: Vec<String>,
}

pub(super) struct Bar {
    pub name: String,
    /// One for each layer.
    pub values: Vec<f64>,
    /// Its label on the axis.
    pub tick: Option<String>,
    /// What the cross above it stands for.
    pub mark: Option<String>,
}

impl Bar {
    pub fn height(&self) -> f64 {
        self.values.iter().sum()
    }
}

impl BarChart<'_> {
    pub fn svg(&self) -> String {
        let step = round_step(self.bars.iter().map(Bar::height).fold(0.0, f64::max) / 4.0);
        let width = (WIDTH / self.bars.len() as f64).min(WIDEST_BAR);
        let bars = (0..)
            .zip(&self.bars)
            .map(|(at, bar)| self.bar(bar, LEFT + f64::from(at) * width, width, HEIGHT / (4.0 * step)));
        let grid = (0..=4).map(|line| {
            let y = TOP + HEIGHT * (1.0 - f64::from(line) / 4.0);
            let label = text(LEFT - 8.0, y + 4.0, "end", &self.unit.show(step * f64::from(line)));
            format!("<path class=\"grid\" d=\"M{LEFT} {y}h{WIDTH}\"/>{label}")
        });
        format!(
            "<div class=\"wide\"><svg viewBox=\"0 0 1000 246\" role=\"img\" aria-label=\"{}\">\n{}</svg></div>\n{}",
            escape(self.label),
            grid.chain(bars).collect::<String>(),
            self.legend(),
        )
    }

    fn bar(&self, bar: &Bar, x: f64, width: f64, scale: f64) -> String {
        let mut tip = format!("{}: {}", bar.name, self.unit.show(bar.height()));
        let (mut shapes, mut y) = (String::new(), TOP + HEIGHT);
        let drawn = if width > 6.0 { width * 0.85 } else { width };
        for (layer, value) in bar.values.iter().enumerate().filter(|(_, value)| **value > 0.0) {
            let (class, height) = (self.layers[layer].map_or("whole", class), value * scale);
            y -= height;
            shapes += &format!(
                "<rect class=\"{class}\" x=\"{x:.2}\" y=\"{y:.2}\" width=\"{drawn:.2}\" height=\"{height:.2}\"/>"
            );
            if let Some(part) = self.layers[layer] {
                tip += &format!("\n{}: {}", part.name(), self.unit.show(*value));
            }
        }
        let middle = x + drawn / 2.0;
        if let Some(mark) = &bar.mark {
            shapes +=
                &format!("<path class=\"miss\" d=\"M{:.2} {:.2}l6 6m0 -6l-6 6\"/>", middle - 3.0, y - 10.0);
            tip += &format!("\n{mark}");
        }
        let tick = bar.tick.as_ref().map(|tick| text(middle, TOP + HEIGHT + 18.0, "middle", tick));
        format!("<g><title>{}</title>{shapes}</g>{}\n", escape(&tip), tick.unwrap_or_default())
    }

    fn legend(&self) -> String {
        let is_drawn = |at: usize| self.bars.iter().any(|bar| bar.values[at] > 0.0);
        let parts = self.layers.iter().enumerate().filter_map(|(at, part)| part.filter(|_| is_drawn(at)));
        let keys = parts.map(|part| format!("<li><i class=\"{}\"></i>{}</li>", class(part), part.name()));
        let marks = self.bars.iter().any(|bar| bar.mark.is_some()).then_some("× a cache miss");
        let remarks = marks.into_iter().chain(self.remarks.iter().map(String::as_str));
        let remarks = remarks.map(|remark| format!("<li>{}</li>", escape(remark)));
        format!("<ul class=\"legend\">{}</ul>", keys.chain(remarks).collect::<String>())
    }
}

fn text(x: f64, y: f64, anchor: &str, label: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escape(label))
}

/// The smallest round number that is at least `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5, 10.0].map(|step| step * power);
    steps.into_iter().find(|step| *step >= least && step.is_normal()).unwrap_or(1.0)
}

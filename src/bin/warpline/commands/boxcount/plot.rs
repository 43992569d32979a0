//! The counts and their fitted line, as an SVG with logarithmic axes.

use std::io::{Result, Write};

use warpline::BoxCounts;

use crate::console::one_line;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 400.0;
// The edges of the area between the axes.
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 72.0;
const BOTTOM: f64 = HEIGHT - 56.0;

const INK: &str = "#1f2937";
const FAINT_INK: &str = "#6b7280";
const GRID: &str = "#e5e7eb";
const POINTS: &str = "#1d5fb8";
const FIT: &str = "#e8890c";

pub fn write(out: &mut impl Write, title: &str, boxes: &BoxCounts) -> Result<()> {
    let (title, verdict) = (escape(&shorten(title)), super::verdict(boxes));
    let (centre, middle, foot) = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0, HEIGHT - 14.0);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" fill="{INK}">
<title>Box counts of {title}</title>
<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>
<text x="{LEFT}" y="30" font-size="16" font-weight="bold">{title}</text>
<text x="{LEFT}" y="51" font-size="14" fill="{FAINT_INK}">{verdict}</text>
<text x="{centre}" y="{foot}" text-anchor="middle">box side in pixels</text>
<text transform="translate(22 {middle}) rotate(-90)" text-anchor="middle">occupied boxes</text>"#
    )?;
    let axes = Axes::around(boxes);
    axes.draw(out, boxes.sides())?;
    draw_counts(out, &axes, boxes)?;
    writeln!(out, "</svg>")
}

/// Sides run across from 1, and counts up from 1.
struct Axes {
    doublings: f64,
    decades: u32,
}

impl Axes {
    fn around(boxes: &BoxCounts) -> Self {
        let most = boxes.counts().iter().max().and_then(|most| most.checked_ilog10());
        Self { doublings: boxes.sides().len().max(1) as f64, decades: most.unwrap_or(0) + 1 }
    }

    /// Half a doubling is left free at each end.
    fn x(&self, side: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * (side.log2() + 0.5) / self.doublings
    }

    fn y(&self, count: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * count.log10() / f64::from(self.decades)
    }

    fn draw(&self, out: &mut impl Write, sides: &[usize]) -> Result<()> {
        const MOST_LABELS: usize = 11;
        for &side in sides.iter().step_by(sides.len().div_ceil(MOST_LABELS).max(1)) {
            let (x, y) = (self.x(side as f64), BOTTOM + 18.0);
            writeln!(out, r#"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="{GRID}"/>"#)?;
            writeln!(out, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{side}</text>"#)?;
        }
        for decade in 0..=self.decades {
            let (x, y) = (LEFT - 30.0, self.y(10_f64.powf(decade.into())));
            writeln!(out, r#"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="{GRID}"/>"#)?;
            writeln!(
                out,
                r#"<text x="{x}" y="{:.1}">10<tspan dy="-5" font-size="9">{decade}</tspan></text>"#,
                y + 4.0
            )?;
        }
        writeln!(
            out,
            r#"<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="{FAINT_INK}"/>"#
        )
    }
}

fn draw_counts(out: &mut impl Write, axes: &Axes, boxes: &BoxCounts) -> Result<()> {
    let (sides, counts) = (boxes.sides(), boxes.counts());
    if let (Some(dimension), &[first, .., last]) = (boxes.dimension(), sides) {
        // A least-squares line passes through the mean of its points.
        let heights = sides.iter().zip(counts);
        let heights = heights.map(|(&side, &n)| (n as f64).ln() + dimension * (side as f64).ln());
        let count_at_one = (heights.sum::<f64>() / sides.len() as f64).exp();
        let [(x1, y1), (x2, y2)] = [first as f64, last as f64]
            .map(|side| (axes.x(side), axes.y(count_at_one / side.powf(dimension))));
        writeln!(
            out,
            r#"<line x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}" stroke="{FIT}" stroke-width="2"/>"#
        )?;
    }
    // A count of zero has no place on this axis.
    for (&side, &count) in sides.iter().zip(counts).filter(|&(_, &count)| count > 0) {
        let (x, y) = (axes.x(side as f64), axes.y(count as f64));
        writeln!(
            out,
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="4.5" fill="{POINTS}" stroke="white"><title>{count} of side {side}</title></circle>"#
        )?;
    }
    Ok(())
}

/// Keeps both ends of a name that would run off the page.
fn shorten(name: &str) -> String {
    const END: usize = 19;
    let characters: Vec<char> = name.chars().collect();
    match characters.len().checked_sub(END).filter(|&tail| tail > END + 1) {
        Some(tail) => characters[..END].iter().chain(&['…']).chain(&characters[tail..]).collect(),
        None => name.to_owned(),
    }
}

/// XML cannot hold control characters, U+FFFE or U+FFFF in any form.
fn escape(text: &str) -> String {
    let text = one_line(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

//! The kernels' ratios as an SVG bar chart. Its colours can be read on white and on black.

use crate::timing::geometric_mean;

/// Our time over the twin's, for each kernel.
pub struct Series {
    pub label: &'static str,
    pub ratios: Vec<(String, f64)>,
}

const INK: &str = "#768390";
const COLOURS: [&str; 2] = ["#3d85d1", "#d9822b"];
const WIDTH: f64 = 720.0;
const LEFT: f64 = 130.0;
const RIGHT: f64 = WIDTH - 50.0;
const TOP: f64 = 72.0;
const BAR: f64 = 11.0;
const GAP: f64 = 8.0;
/// Longer bars are cut short and faded, so that one outlier does not flatten the rest.
const LONGEST: f64 = 2.5;

pub fn draw(all: &[Series]) -> String {
    let ratios = || all.iter().flat_map(|series| &series.ratios);
    let end = ratios().map(|(_, ratio)| *ratio).fold(1.25, f64::max).min(LONGEST);
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * ratio.min(end) / end;
    let (rows, pitch) = (ratios().count() / all.len() + 1, BAR * all.len() as f64 + GAP);
    let bottom = TOP + pitch * rows as f64;

    let title = "Kernel time on zluda over that of OpenCL C, on the CPU device (shorter is faster)";
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="13" fill="{INK}">"#
        ),
        format!("<title>{title}</title>"),
        text(8.0, 18.0, r#"font-size="15" font-weight="bold""#, title),
        text(x(1.0), TOP - 10.0, r#"text-anchor="middle""#, "OpenCL C"),
        format!(
            r#"<path d="M{:.1} {} V{bottom}" stroke="{INK}" stroke-dasharray="4 3"/>"#,
            x(1.0),
            TOP - 6.0
        ),
    ];
    for (index, (series, colour)) in (0..).map(f64::from).zip(all.iter().zip(COLOURS)) {
        let legend = LEFT + 220.0 * index;
        parts.extend([bar(legend, 31.0, BAR, colour, 1.0), text(legend + BAR + 6.0, 41.0, "", series.label)]);
        let mean = ("geometric mean".into(), geometric_mean(series.ratios.iter().map(|(_, ratio)| *ratio)));
        for (row, (name, ratio)) in series.ratios.iter().chain([&mean]).enumerate() {
            let top = TOP + pitch * row as f64;
            if index == 0.0 {
                let weight = if row + 1 == rows { "bold" } else { "normal" };
                let style = format!(r#"text-anchor="end" font-weight="{weight}""#);
                parts.push(text(LEFT - 8.0, top + (pitch - GAP) / 2.0 + 4.0, &style, name));
            }
            let top = top + BAR * index;
            parts.push(bar(LEFT, top, x(*ratio) - LEFT, colour, if *ratio > end { 0.5 } else { 1.0 }));
            // Clear of the dashed line.
            let after = if (x(1.0) - 32.0..x(1.0)).contains(&x(*ratio)) { x(1.0) } else { x(*ratio) };
            parts.push(text(after + 4.0, top + BAR - 2.0, r#"font-size="11""#, &format!("{ratio:.2}")));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}

fn bar(x: f64, y: f64, width: f64, colour: &str, opacity: f64) -> String {
    let height = BAR - 1.0;
    format!(
        r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{height}" fill="{colour}" opacity="{opacity}"/>"#
    )
}

//! The comparison as an SVG: a small bar chart for each workload, on a scale of its own.
//!
//! The background is transparent and every colour is a middle tone, so it reads on light and dark pages.

use super::compare::Column;
use super::workload::Workload;
use crate::server::Product;

const PANELS_ACROSS: usize = 3;
const PANEL_WIDTH: usize = 300;
const HEADING_HEIGHT: usize = 40;
const LINE_HEIGHT: usize = 18;
const NAME_WIDTH: usize = 66;
const LONGEST_BAR: f64 = 150.0;
const INK: &str = "#737d89";

pub(super) fn draw(columns: &[Column]) -> String {
    let workloads = columns[0].outcomes.keys();
    let panel_height = (columns.len() + 2) * LINE_HEIGHT;
    let width = PANELS_ACROSS * PANEL_WIDTH;
    let height = HEADING_HEIGHT + workloads.len().div_ceil(PANELS_ACROSS) * panel_height;

    let mut svg = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img""#),
        format!(r#"  viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">"#),
        "<title>Requests a second, by workload and server</title>".to_owned(),
        r#"<text y="18" font-size="15">Requests a second; each panel has its own scale</text>"#.to_owned(),
    ];
    for (nth, &workload) in workloads.enumerate() {
        let x = nth % PANELS_ACROSS * PANEL_WIDTH;
        let y = HEADING_HEIGHT + nth / PANELS_ACROSS * panel_height;
        svg.push(format!(r#"<g transform="translate({x} {y})">"#));
        svg.extend(panel(workload, columns));
        svg.push("</g>".to_owned());
    }
    svg.push("</svg>\n".to_owned());
    svg.join("\n")
}

fn panel(workload: Workload, columns: &[Column]) -> Vec<String> {
    let fastest = columns.iter().filter_map(|column| column.per_second(workload)).fold(1.0, f64::max);
    let entrants = columns.iter().filter_map(|column| Some((column, column.outcomes.get(&workload)?)));

    let mut svg = vec![format!(r#"<text y="12" font-size="13" font-weight="600">{workload}</text>"#)];
    for (line, (column, outcome)) in (1..).zip(entrants) {
        let top = line * LINE_HEIGHT + 2;
        let baseline = top + 11;
        let length = column.per_second(workload).unwrap_or_default() / fastest * LONGEST_BAR;
        let (label_x, colour) = (NAME_WIDTH as f64 + length + 5.0, colour(column.product));
        svg.extend([
            format!(r#"<text y="{baseline}">{}</text>"#, column.product),
            format!(
                r#"<rect x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="13" rx="2" fill="{colour}"/>"#
            ),
            format!(r#"<text x="{label_x:.1}" y="{baseline}">{}</text>"#, outcome.cell()),
        ]);
    }
    svg
}

fn colour(product: Product) -> &'static str {
    match product {
        Product::Ebbdb => "#2f81f7",
        Product::Valkey => "#c69026",
        _ => "#8c959f",
    }
}

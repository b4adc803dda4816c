//! Drawing a figure.

use std::ops::Range;

use plotters::element::DashedPathElement;
use plotters::prelude::*;
use rlburn::core::{Error, Result, Summary};

use super::curves::Figure;

const WIDTH: u32 = 520;
const CHART_HEIGHT: u32 = 300;
const LEGEND_ROW_HEIGHT: u32 = 18;
const FONT: &str = "sans-serif";

/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [(u8, u8, u8); 7] =
    [(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233), (0, 0, 0)];

pub(super) fn draw(figure: &Figure) -> Result<String> {
    let mut svg = String::new();
    let legend_rows = figure.curves.len() + figure.published.len();
    let size = (WIDTH, CHART_HEIGHT + LEGEND_ROW_HEIGHT * legend_rows as u32 + 4);
    let drawn = draw_on(SVGBackend::with_string(&mut svg, size).into_drawing_area(), figure);
    drawn.map(|()| svg).map_err(|cause| Error::Failed(format!("cannot draw a figure: {cause}")))
}

fn draw_on(
    area: DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
    figure: &Figure,
) -> Result<(), Box<dyn std::error::Error>> {
    area.fill(&WHITE)?;
    let (top, legend) = area.split_vertically(CHART_HEIGHT);
    let points = || figure.curves.iter().flat_map(|curve| &curve.points);
    let published = || figure.published.iter().flat_map(|curve| &curve.points);
    let xs = around(points().map(|(x, _)| *x).chain(published().map(|[x, _]| *x)).chain([0.0]), 0.0);
    let ys = around(points().flat_map(|(_, own)| [own.min, own.max]).chain(published().map(|[_, y]| *y)), 0.05);
    let mut chart = ChartBuilder::on(&top);
    chart.caption(&figure.title, (FONT, 17)).margin(6).margin_right(22).x_label_area_size(42).y_label_area_size(66);
    let mut chart = chart.build_cartesian_2d(xs, ys)?;
    chart
        .configure_mesh()
        .x_desc(figure.x)
        .y_desc(&figure.y)
        .x_labels(7)
        .y_labels(7)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .label_style((FONT, 15))
        .max_light_lines(0)
        .bold_line_style(RGBColor(230, 230, 230))
        .axis_style(RGBColor(120, 120, 120))
        .draw()?;
    let label = |row: usize, colour: RGBAColor, text: &str| {
        let y = (row as u32 * LEGEND_ROW_HEIGHT) as i32;
        legend.draw(&Rectangle::new([(72, y + 5), (90, y + 9)], colour.filled()))?;
        legend.draw(&Text::new(text, (96, y + 2), (FONT, 15)))
    };
    let first_free_colour = figure.curves.iter().map(|curve| curve.variant + 1).max().unwrap_or(0);
    for (index, curve) in figure.published.iter().enumerate() {
        let colour = colour_of(first_free_colour + index);
        let line = curve.points.iter().map(|&[x, y]| (x, y));
        chart.draw_series([DashedPathElement::new(line.clone(), 5, 4, colour.stroke_width(1))])?;
        chart.draw_series(line.map(|point| Circle::new(point, 2, colour)))?;
        label(figure.curves.len() + index, colour, &curve.label)?;
    }
    for (row, curve) in figure.curves.iter().enumerate() {
        let colour = colour_of(curve.variant);
        let line = |of: fn(&Summary) -> f64| curve.points.iter().map(move |(x, own)| (*x, of(own)));
        let band: Vec<_> = line(|own| own.min).chain(line(|own| own.max).rev()).collect();
        chart.draw_series([Polygon::new(band, colour.mix(0.18))])?;
        chart.draw_series([PathElement::new(Vec::from_iter(line(|own| own.mean)), colour.stroke_width(2))])?;
        chart.draw_series(line(|own| own.mean).next_back().map(|end| Circle::new(end, 3, colour.filled())))?;
        label(row, colour, &curve.label)?;
    }
    Ok(area.present()?)
}

fn colour_of(index: usize) -> RGBAColor {
    match COLOURS.get(index) {
        Some(&(red, green, blue)) => RGBColor(red, green, blue).to_rgba(),
        None => HSLColor((index as f64 * 0.382).fract(), 0.6, 0.45).to_rgba(),
    }
}

/// A range that holds the `values` and is never empty, with this fraction of it added at each end.
fn around(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let Summary { min, max, .. } = Summary::of(values);
    let is_flat = max - min <= 1e-6 * max.abs().max(1e-6);
    let margin = if is_flat { 0.1 * max.abs().max(1.0) } else { margin * (max - min) };
    min - margin..max + margin
}

/// Such as `0.25`, `40k` or `1.5M`.
fn tick(value: &f64) -> String {
    let rounded = |value: f64| format!("{value:.5e}").parse().unwrap_or(value) + 0.0;
    match value.abs() {
        0.0..1e-14 => "0".into(),
        1e-14..1e-3 | 1e9.. => format!("{:e}", rounded(*value)),
        1e6..1e9 => format!("{}M", rounded(value / 1e6)),
        1e4..1e6 => format!("{}k", rounded(value / 1e3)),
        _ => rounded(*value).to_string(),
    }
}

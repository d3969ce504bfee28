//! Curves as SVG.

use std::path::Path;

use anyhow::{Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::console::printable;
use crate::options::{FileArgs, Usage};
use crate::outputs::{OutputKind, OverwriteGuard, is_stdout};

const CHART: (u32, u32) = (720, 500);
/// The room for the y axis's labels. The legend starts under the chart's left edge.
const LEFT: i32 = 84;
const LEGEND_ROW: i32 = 22;
const FONT: (&str, u32) = ("sans-serif", 17);
/// Okabe and Ito's colours, which colour-blind readers can tell apart. Further curves are dashed.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub struct Curve<'a> {
    pub name: String,
    /// By rising x.
    pub points: &'a [[f64; 2]],
}

/// What a plot shows.
#[derive(Clone, Copy)]
pub enum PlotKind {
    /// Detection error trade-off curves.
    Det,
    /// Cumulative match curves.
    Cmc,
    /// A model's weights.
    Weights,
}

impl PlotKind {
    /// The label that every plot of this kind has. Earlier plots are recognized by it.
    pub fn axis_label(self) -> &'static str {
        match self {
            Self::Det => "miss rate",
            Self::Cmc => "found, in percent",
            Self::Weights => "percent of the weight",
        }
    }

    /// Returns whether `svg` is the start of a plot of this kind that no editor has saved since.
    pub fn matches_svg(self, svg: &str) -> bool {
        let mut lines = svg.lines();
        let is_root = |line: &str| {
            line.starts_with(r#"<svg width=""#)
                && line.ends_with(r#" xmlns="http://www.w3.org/2000/svg">"#)
        };
        lines.next().is_some_and(is_root)
            && lines.next().is_some_and(|line| line.starts_with(r#"<rect x="0" y="0" "#))
            && lines.any(|line| line == self.axis_label())
    }
}

/// Checks, before the work, that `path` is named like an SVG, passes the overwrite rule and can be written.
pub fn check_output<'a>(
    path: &Path,
    kind: PlotKind,
    inputs: impl IntoIterator<Item = &'a Path>,
    files: &FileArgs,
) -> Result<()> {
    ensure!(
        path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("svg")),
        Usage(format!("{}: a plot is SVG, so its name must end in .svg", path.display()))
    );
    ensure!(
        !is_stdout(path),
        Usage(format!(
            "{}: the results go there too; give the plot a file of its own",
            path.display()
        ))
    );
    OverwriteGuard::new(files, inputs).check_file(path, OutputKind::Plot(kind))
}

/// Saves detection error trade-off curves, on logarithmic axes that span all their points.
/// A point is `[rate of false alarms, miss rate]`, and a miss rate holds until the next.
pub fn det(path: &Path, x_label: &str, curves: &[Curve<'_>]) -> Result<()> {
    save(path, curves, |area| draw_det(area, &xml_safe(x_label), curves))
}

/// Saves cumulative match curves. A point is `[rank, share of the queries]`.
pub fn cmc(path: &Path, curves: &[Curve<'_>]) -> Result<()> {
    let last = curves
        .iter()
        .filter_map(|curve| curve.points.last())
        .fold(2.0, |last, point| point[0].max(last));
    save(path, curves, |area| {
        let ranks = Vec::from_iter((0..=last as i32).step_by(5).map(|rank| rank.max(1)));
        let mut chart =
            frame(area).build_cartesian_2d((1..last as i32).with_key_points(ranks), 0..100)?;
        chart
            .configure_mesh()
            .x_desc("rank")
            .y_desc(PlotKind::Cmc.axis_label())
            .label_style(FONT)
            .bold_line_style(BLACK.mix(0.2))
            .light_line_style(TRANSPARENT)
            .draw()?;
        let (origin, top) = (chart.backend_coord(&(1, 0)), chart.backend_coord(&(1, 100)).1);
        for (index, curve) in curves.iter().enumerate() {
            let pixel = |&[rank, share]: &[f64; 2]| {
                (
                    chart.backend_coord(&(rank as i32, 0)).0,
                    origin.1 + (f64::from(top - origin.1) * share).round() as i32,
                )
            };
            draw_line(area, index, curve.points.iter().map(pixel).collect())?;
        }
        Ok(())
    })
}

/// A chart over the legend of its curves.
fn save(
    path: &Path,
    curves: &[Curve<'_>],
    draw_chart: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<()> {
    let names = Vec::from_iter(curves.iter().map(|curve| xml_safe(&curve.name)));
    let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0) as u32;
    let size =
        (CHART.0.max(150 + 8 * longest), CHART.1 + LEGEND_ROW as u32 * (names.len() as u32 + 1));
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        draw_chart(&page.clone().shrink((0, 0), CHART))?;
        draw_legend(&page.split_vertically(CHART.1).1, &names)?;
        page.present()?;
    }
    Ok(brownian::io::write(path, svg.as_bytes())?)
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn frame<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut frame = ChartBuilder::on(area);
    frame.margin(20).margin_bottom(8).x_label_area_size(48).y_label_area_size(LEFT - 20);
    frame
}

fn draw_det(area: &Area<'_>, x_label: &str, curves: &[Curve<'_>]) -> Result<()> {
    let values = |axis: usize| {
        let points = curves.iter().flat_map(|curve| curve.points);
        points.map(move |point| point[axis]).filter(|&value| value > 0.0 && value.is_finite())
    };
    let x_ticks = ticks(&[1.0], values(0).fold(0.01, f64::min), values(0).fold(1.0, f64::max));
    let y_ticks = ticks(&[1.0, 2.0, 5.0], values(1).fold(0.1, f64::min), 1.0);
    let axis = |ticks: &[f64]| {
        let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
        let fine = self::ticks(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], first, last);
        (first..last).log_scale().with_key_points(ticks.to_vec()).with_light_points(fine)
    };
    let mut chart = frame(area).build_cartesian_2d(axis(&x_ticks), axis(&y_ticks))?;
    chart
        .configure_mesh()
        .x_desc(x_label)
        .y_desc(PlotKind::Det.axis_label())
        .x_label_formatter(&f64::to_string)
        .y_label_formatter(&f64::to_string)
        .label_style(FONT)
        .bold_line_style(BLACK.mix(0.2))
        .light_line_style(BLACK.mix(0.06))
        .draw()?;
    for (index, curve) in curves.iter().enumerate() {
        // Zero has no place on a logarithmic axis, so it lies on the edge.
        let pixel = |x: f64, y: f64| chart.backend_coord(&(x.max(x_ticks[0]), y.max(y_ticks[0])));
        let steps = curve.points.windows(2).flat_map(|pair| {
            let ([x, y], [next_x, next_y]) = (pair[0], pair[1]);
            [pixel(x, y), pixel(next_x, y), pixel(next_x, next_y)]
        });
        let mut pixels = Vec::from_iter(steps);
        pixels.dedup();
        draw_line(area, index, pixels)?;
    }
    Ok(())
}

fn draw_legend(area: &Area<'_>, names: &[String]) -> Result<()> {
    let style = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
    for (index, name) in names.iter().enumerate() {
        let y = LEGEND_ROW * index as i32 + 2 * LEGEND_ROW / 3;
        draw_line(area, index, vec![(LEFT, y), (LEFT + 36, y)])?;
        area.draw_text(name, &style, (LEFT + 44, y))?;
    }
    Ok(())
}

fn draw_line(area: &Area<'_>, index: usize, pixels: Vec<(i32, i32)>) -> Result<()> {
    let style = COLOURS[index % COLOURS.len()].stroke_width(2);
    Ok(match (index / COLOURS.len()) as u32 {
        0 => area.draw(&PathElement::new(pixels, style)),
        round => area.draw(&plotters::element::DashedPathElement::new(pixels, 4 * round, 4, style)),
    }?)
}

/// The multiples of powers of ten that just span `least` to `greatest`.
fn ticks(multiples: &[f64], least: f64, greatest: f64) -> Vec<f64> {
    // A quotient of whole numbers is the float nearest to its decimal, so it prints short.
    let decade = |power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power) / 1e7);
    let all = Vec::from_iter((0..14).flat_map(decade));
    let first = all.partition_point(|&tick| tick <= least).saturating_sub(1);
    all[first..=all.partition_point(|&tick| tick < greatest).min(all.len() - 1)].to_vec()
}

/// Plotters escapes markup, but passes on the characters that XML forbids.
pub fn xml_safe(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

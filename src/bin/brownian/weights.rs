//! `brownian weights`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use brownian::{Importance, classify, io};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::console::{Console, printable};
use crate::options::{FileArgs, load_model};
use crate::plot::{self, PlotKind};

/// The side of one entry in the picture.
const SQUARE: i32 = 30;
const BAR: i32 = 160;
const INK: RGBColor = RGBColor(0, 80, 140);

#[derive(clap::Args)]
pub struct Args {
    /// A file from `train` or `classify train`, or the name of a built-in one [default: people-boosted]
    model: Option<PathBuf>,
    /// Also draw the shares
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
    /// Print JSON, with shares as fractions
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, files: &FileArgs, console: &mut Console) -> Result<()> {
    if let Some(path) = &args.plot {
        plot::check_output(path, PlotKind::Weights, args.model.as_deref(), files)?;
    }
    let model = args.model.as_deref();
    let importance = match model.zip(model.and_then(io::stored_kind)) {
        Some((path, kind)) if kind == "classifier" => classify::Model::load(path)?.importance(),
        Some((path, kind)) if kind != "detector" => {
            bail!("{}: it holds a {kind}, and a detector or a classifier is needed", path.display())
        }
        _ => load_model(model)?.importance().clone(),
    };
    if let Some(path) = &args.plot {
        draw(path, &importance)?;
    }
    if !args.json {
        return console.print(table(&importance));
    }
    let pairs = Vec::from_iter(importance.pairs().rows().into_iter().map(|row| row.to_vec()));
    console.print_json(&serde_json::json!({
        "layers": importance.layers(),
        "totals": importance.totals().to_vec(),
        "means": importance.means(),
        "pairs": pairs,
    }))
}

/// A row for each layer: its total, its means, and its pair with each other layer.
fn cells(importance: &Importance) -> (Vec<String>, Vec<Vec<Option<f32>>>) {
    let (pairs, has_means) =
        (importance.pairs(), importance.means().iter().any(|&share| share > 0.0));
    let mut headings = Vec::from_iter(
        ["total", "means"].into_iter().take(1 + usize::from(has_means)).map(String::from),
    );
    headings.extend_from_slice(&importance.layers()[..pairs.nrows()]);
    let row = |(layer, total): (usize, f32)| {
        let own =
            [Some(total)].into_iter().chain(has_means.then(|| Some(importance.means()[layer])));
        own.chain((0..pairs.nrows()).map(|other| pairs.get((layer, other)).copied())).collect()
    };
    (headings, importance.totals().into_iter().enumerate().map(row).collect())
}

fn table(importance: &Importance) -> String {
    let (headings, rows) = cells(importance);
    let first = importance.layers().iter().map(|name| printable(name).len()).fold(5, usize::max);
    let line = |name: &str, cells: Vec<String>| {
        let cells = cells
            .iter()
            .zip(&headings)
            .map(|(cell, heading)| format!("  {cell:>0$}", heading.len().max(4)));
        format!("{:first$}{}", printable(name), String::from_iter(cells)).trim_end().to_owned()
    };
    let percent =
        |share: &Option<f32>| share.map_or(String::new(), |share| format!("{:.1}", 100.0 * share));
    let mut lines = vec![
        "Percent of the model's weight. A layer's total has its means, its own entry and half of each pair.\n".to_owned(),
        line("layer", headings.iter().map(|heading| printable(heading)).collect()),
    ];
    lines.extend(
        importance
            .layers()
            .iter()
            .zip(&rows)
            .map(|(name, row)| line(name, row.iter().map(percent).collect())),
    );
    lines.join("\n")
}

/// The table as a picture: a bar for each total, and a shaded square for each other share.
fn draw(path: &Path, importance: &Importance) -> Result<()> {
    let (headings, rows) = cells(importance);
    let margin = 24
        + 8 * importance.layers().iter().map(|name| name.chars().count()).fold(5, usize::max)
            as i32;
    let left = margin + BAR + 56;
    let size = [left + SQUARE * headings.len() as i32, margin + SQUARE * (rows.len() as i32 + 1)];
    let peak = |columns: std::ops::Range<usize>| {
        rows.iter()
            .flat_map(|row| &row[columns.clone()])
            .flatten()
            .fold(1e-9, |peak, share| share.max(peak))
    };
    let first_pair = headings.len() - importance.pairs().nrows();
    let peaks = [peak(0..1), peak(1..first_pair), peak(first_pair..headings.len())];
    let text = |size: u32, across| {
        TextStyle::from(("sans-serif", size)).pos(Pos::new(across, VPos::Center))
    };

    let mut svg = String::new();
    let page =
        SVGBackend::with_string(&mut svg, (size[0] as u32, size[1] as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    page.draw_text(PlotKind::Weights.axis_label(), &text(16, HPos::Left), (margin, margin - 14))?;
    for (heading, x) in headings[1..].iter().zip((left..).step_by(SQUARE as usize)) {
        let upright = text(16, HPos::Left).transform(FontTransform::Rotate270);
        page.draw_text(&plot::xml_safe(heading), &upright, (x + SQUARE / 2, margin - 6))?;
    }
    for ((name, row), y) in
        importance.layers().iter().zip(&rows).zip((margin..).step_by(SQUARE as usize))
    {
        page.draw_text(
            &plot::xml_safe(name),
            &text(16, HPos::Right),
            (margin - 8, y + SQUARE / 2),
        )?;
        for (column, share) in
            row.iter().enumerate().filter_map(|(column, share)| Some((column, (*share)?)))
        {
            let (label, x) = (format!("{:.1}", 100.0 * share), left + SQUARE * (column as i32 - 1));
            let fill = share / peaks[usize::from(column > 0) + usize::from(column >= first_pair)];
            if column == 0 {
                let end = margin + (fill * BAR as f32) as i32;
                page.draw(&Rectangle::new([(margin, y + 5), (end, y + SQUARE - 5)], INK.filled()))?;
                page.draw_text(&label, &text(14, HPos::Left), (end + 5, y + SQUARE / 2))?;
            } else {
                page.draw(&Rectangle::new(
                    [(x + 1, y + 1), (x + SQUARE - 1, y + SQUARE - 1)],
                    INK.mix(fill.into()).filled(),
                ))?;
                let colour = if fill > 0.55 { &WHITE } else { &BLACK };
                page.draw_text(
                    &label,
                    &text(13, HPos::Center).color(colour),
                    (x + SQUARE / 2, y + SQUARE / 2),
                )?;
            }
        }
    }
    page.present()?;
    drop(page);
    Ok(brownian::io::write(path, svg.as_bytes())?)
}

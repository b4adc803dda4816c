//! `rlburn report`

mod columns;
mod copies;
mod curves;
mod page;
mod runs;
mod study;
mod svg;
mod table;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use rlburn::Registry;
use rlburn::core::{Error, Result};
use serde_json::json;
use study::Study;

use super::Answer;
use crate::arguments::Report;
use crate::files::{self, Output};
use crate::say;

pub(super) fn run(arguments: &Report, registry: &Registry) -> Result<Answer> {
    let page_file = Output::checked("--out", &arguments.out, &["html", "htm"])?;
    let csv_file = arguments.csv.as_ref().map(|path| Output::checked("--csv", path, &["csv"])).transpose()?;
    let (mut runs, left_out) = runs::find(&arguments.paths, registry)?;
    copies::mark(&mut runs);
    let study = Study::of(runs);
    arguments.csv.iter().try_for_each(|path| check_is_no_log(path, &study, &arguments.paths))?;
    left_out.iter().for_each(|problem| say(&format!("warning: a run is left out: {problem}")));
    for (run, _) in &study.runs {
        let unfinished = run.unfinished.iter().map(|reason| format!("unfinished: {reason}"));
        unfinished.chain(run.remarks.clone()).for_each(|remark| say(&format!("{}: {remark}", run.path.display())));
    }

    let mut figures = Vec::new();
    let mut figure_paths = Vec::new();
    let mut names = HashSet::new();
    for env in study.envs() {
        let mut svgs = Vec::new();
        for figure in curves::figures(&study, env) {
            let measure = if figure.x == "steps" { "steps" } else { "time" };
            let beside = if figure.published.is_empty() { "" } else { "-beside-published" };
            let mut name = files::plain_name(&format!("{env}-{}-by-{measure}{beside}", figure.y));
            while !names.insert(name.to_lowercase()) {
                name.push('_');
            }
            figure_paths.extend(arguments.svg.as_ref().map(|folder| folder.join(name + ".svg")));
            svgs.push(svg::draw(&figure)?);
        }
        figures.push(svgs);
    }
    let figure_files = figure_paths.iter().map(|path| Output::checked("--svg", path, &["svg"]));
    for (file, svg) in figure_files.collect::<Result<Vec<_>>>()?.iter().zip(figures.iter().flatten()) {
        write(file, svg.as_bytes())?;
    }
    let cells = table::cells(&study);
    if let Some(file) = &csv_file {
        write(file, &table::to_csv(&cells)?)?;
    }
    write(&page_file, page::render(&study, &cells, &figures, &left_out).as_bytes())?;

    let (runs, unfinished) = (study.runs.len(), study.runs.iter().filter(|(run, _)| run.unfinished.is_some()).count());
    let page = arguments.out.display().to_string();
    Ok(Answer::new(
        format!("wrote {page} (runs: {runs}, unfinished: {unfinished}, variants: {})", study.variants.len()),
        json!({ "page": page, "runs": runs, "unfinished": unfinished, "scores": cells, "left_out": left_out }),
    ))
}

fn write(output: &Output<'_>, bytes: &[u8]) -> Result<()> {
    output.write(|file| file.write_all(bytes).map_err(Error::file(output.path)))
}

/// A log that was named by itself may be called anything.
fn check_is_no_log(path: &Path, study: &Study, named: &[PathBuf]) -> Result<()> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    let mut logs = study.runs.iter().map(|(run, _)| &run.log_path).chain(named);
    match logs.any(|log| log.canonicalize().is_ok_and(|log| log == target)) {
        true => Err(Error::Invalid(format!("--csv {} is a run's log: name another file", path.display()))),
        false => Ok(()),
    }
}

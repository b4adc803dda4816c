//! `rlburn report`

mod columns;
mod curves;
mod page;
mod runs;
mod study;
mod svg;
mod table;

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use rlburn_core::{Error, Result};
use rlburn_runners::RunFolder;
use serde_json::json;
use study::Study;

use super::Answer;
use crate::arguments::Report;
use crate::{files, say};

pub(super) fn run(arguments: &Report) -> Result<Answer> {
    let study = Study::of(runs::find(&arguments.paths)?);
    for (run, _) in &study.runs {
        let unfinished = run.unfinished.iter().map(|reason| format!("unfinished: {reason}"));
        unfinished.chain(run.remarks.clone()).for_each(|remark| say(&format!("{}: {remark}", run.path.display())));
    }
    let cells = table::cells(&study);
    if let Some(path) = &arguments.csv {
        check_is_no_log(path, &study)?;
        write("--csv", path, &["csv"], &table::to_csv(&cells)?)?;
    }
    let (mut figures, mut names) = (Vec::new(), HashSet::new());
    for env in &study.envs {
        let mut svgs = Vec::new();
        for figure in curves::figures(&study, env) {
            let svg = svg::draw(&figure)?;
            if let Some(folder) = &arguments.svg {
                let measure = if figure.x == "steps" { "steps" } else { "time" };
                let mut name = files::plain_name(&format!("{env}-{}-by-{measure}", figure.y));
                while !names.insert(name.to_lowercase()) {
                    name.push('_');
                }
                write("--svg", &folder.join(name + ".svg"), &["svg"], svg.as_bytes())?;
            }
            svgs.push(svg);
        }
        figures.push(svgs);
    }
    write("--out", &arguments.out, &["html", "htm"], page::render(&study, &cells, &figures).as_bytes())?;

    let (runs, unfinished) = (study.runs.len(), study.runs.iter().filter(|(run, _)| run.unfinished.is_some()).count());
    let page = arguments.out.display().to_string();
    Ok(Answer::new(
        format!("wrote {page} (runs: {runs}, unfinished: {unfinished}, variants: {})", study.variants.len()),
        json!({ "page": page, "runs": runs, "unfinished": unfinished, "scores": cells }),
    ))
}

fn write(flag: &str, path: &Path, extensions: &[&str], bytes: &[u8]) -> Result<()> {
    files::write(flag, path, extensions, |file| file.write_all(bytes).map_err(Error::file(path)))
}

fn check_is_no_log(path: &Path, study: &Study) -> Result<()> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    let of_its_folder =
        target.parent().into_iter().flat_map(|own| [RunFolder::progress_path(own), RunFolder::evaluations_path(own)]);
    let mut logs = study.runs.iter().filter_map(|(run, _)| run.log_path.canonicalize().ok()).chain(of_its_folder);
    match logs.any(|log| log == target) {
        true => Err(Error::Invalid(format!("--csv {} is a run's log: name another file", path.display()))),
        false => Ok(()),
    }
}

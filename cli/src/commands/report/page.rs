//! The HTML page. It needs no other file, and runs no script.

use std::collections::HashMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::study::{Study, printable};
use super::table::{ALL_GAMES, Cell};

/// `figures` has those of each environment, as SVG. `left_out` says why each unreadable run is.
pub(super) fn render(study: &Study, cells: &[Cell], figures: &[Vec<String>], left_out: &[String]) -> String {
    let unfinished = study.runs.iter().filter(|(run, _)| run.unfinished.is_some()).count();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "rlburn report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "rlburn report" }
                @if unfinished > 0 {
                    p.unfinished {
                        "† Unfinished: " (unfinished) " of " (study.runs.len()) " runs."
                        " Their latest scores stand in for final ones."
                    }
                }
                @for problem in left_out { p.unfinished { "Left out: " (printable(problem)) } }
                h2 { "Final scores" }
                (scores(study, cells))
                h2 { "Curves" }
                p.method {
                    "A line is the mean of the runs that reach that point,"
                    " and its band runs from the least to the greatest. Published scores are dashed."
                }
                @for svgs in figures { p { @for svg in svgs { (PreEscaped(svg)) } } }
                h2 { "Runs" }
                (runs(study))
            }
        }
    };
    page.into_string()
}

fn scores(study: &Study, cells: &[Cell]) -> Markup {
    let mut environments: Vec<&str> = cells.iter().map(|cell| cell.environment.as_str()).collect();
    environments.dedup();
    let by_place: HashMap<_, _> = cells.iter().map(|cell| ((cell.environment.as_str(), &cell.variant), cell)).collect();
    let games = |variant: &String| {
        let own = environments.iter().filter_map(|&environment| by_place.get(&(environment, variant)));
        own.filter(|cell| cell.human_normalised.is_some()).count() - 1
    };
    let has_atari_5 = cells.iter().any(|cell| cell.atari_5.is_some());
    html! {
        .wide { table {
            tr { th { "Environment" } @for variant in &study.variants { th.number { (variant) } } }
            @for &environment in &environments {
                tr.summary[environment == ALL_GAMES] {
                    td { (environment) }
                    @for variant in &study.variants {
                        td.number {
                            @if let Some(cell) = by_place.get(&(environment, variant)) {
                                (statistics_of(cell))
                                @if cell.unfinished > 0 { span.unfinished { " †" } }
                                br;
                                small {
                                    (counted(cell.runs, "run"))
                                    @if environment == ALL_GAMES { " on " (counted(games(variant), "game")) }
                                    @if let Some(step) = cell.score_step { ", from step " (step) }
                                }
                            }
                        }
                    }
                }
            }
            @if has_atari_5 {
                tr.summary {
                    td { "Atari-5 estimate" }
                    @for variant in &study.variants {
                        td.number {
                            @if let Some(estimate) = by_place.get(&(ALL_GAMES, variant)).and_then(|cell| cell.atari_5) {
                                (format!("{:.1}%", 100.0 * estimate))
                            }
                        }
                    }
                }
            }
        } }
        p.method {
            "The mean of the runs' final scores ± their standard deviation."
            @if environments.contains(&ALL_GAMES) {
                " The interquartile mean is that of all runs on Atari,"
                " where random play is 0 and a human tester 1,"
                " with a 95% interval from resampling each game's runs."
                " With under 5 runs a game, that interval is too narrow."
            }
            @if has_atari_5 {
                " The Atari-5 estimate is that of the median of such scores over 57 games, from the means in five."
            }
        }
    }
}

fn statistics_of(cell: &Cell) -> String {
    match *cell {
        Cell { score_mean: Some(mean), score_std: Some(std), .. } => format!("{mean:.2} ± {std:.2}"),
        Cell { score_mean: Some(mean), .. } => format!("{mean:.2}"),
        Cell { human_normalised: Some(value), low: Some(low), high: Some(high), .. } => {
            format!("{value:.3} ({low:.3} to {high:.3})")
        }
        Cell { human_normalised: Some(value), .. } => format!("{value:.3}"),
        _ => "no score".into(),
    }
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn runs(study: &Study) -> Markup {
    html! {
        .wide { table {
            tr {
                th { "Run" } th { "Environment" } th { "Variant" } th.number { "Steps" } th.number { "Score" }
                th { "From" } th { "Remarks" }
            }
            @for (run, variant) in &study.runs {
                tr {
                    td.path { (printable(&run.path.to_string_lossy())) }
                    td { (printable(&run.env)) }
                    td { (study.variants[*variant]) }
                    td.number { (run.steps) }
                    @if let Some(score) = run.final_score() {
                        td.number { (format!("{:.2}", score.value)) }
                        td { @if run.evaluation.is_some() { "evaluation" } @else { "row" } " of step " (score.steps) }
                    } @else { td {} td {} }
                    td {
                        @if let Some(reason) = &run.unfinished { .unfinished { "† unfinished: " (reason) } }
                        @for remark in &run.remarks { div { (remark) } }
                    }
                }
            }
        } }
    }
}

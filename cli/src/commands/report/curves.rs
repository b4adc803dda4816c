//! The figures of one environment: for each variant, the mean of its runs and their range.

use std::collections::BTreeSet;

use rlburn::core::Summary;

use super::runs::{Run, SECONDS, SPEED, STEPS, is_loss};
use super::study::{Study, printable};
use crate::atari_benchmarks::{PublishedCurve, atari_100k_scores, dopamine_curves};

/// The most points on one curve.
const MAX_POINTS: usize = 200;

/// A run finishes its last batch, so one of 100,000 steps may have a few more.
const MAX_STEPS_OF_100K: u64 = 105_000;

pub(super) struct Figure {
    pub(super) title: String,
    /// The labels of the axes.
    pub(super) x: &'static str,
    pub(super) y: String,
    pub(super) curves: Vec<Curve>,
    pub(super) published: Vec<PublishedCurve>,
}

pub(super) struct Curve {
    pub(super) variant: usize,
    pub(super) label: String,
    /// A summary of the runs that reach each x.
    pub(super) points: Vec<(f64, Summary)>,
}

/// The figures of `env` that have anything to show.
pub(super) fn figures(study: &Study, env: &str) -> Vec<Figure> {
    let variants = study.variants_in(env);
    let figure = |x, y: &str, points: &dyn Fn(&Run) -> Vec<[f64; 2]>| {
        let curve = |&(variant, ref runs): &(usize, Vec<&Run>)| {
            let name = &study.variants[variant];
            let lines: Vec<_> = runs.iter().copied().map(points).filter(|line| !line.is_empty()).collect();
            let label = format!("{name} ({} run{})", lines.len(), if lines.len() == 1 { "" } else { "s" });
            (!lines.is_empty()).then(|| Curve { variant, label, points: summarise(&lines) })
        };
        let curves = variants.iter().filter_map(curve).collect();
        Figure { title: printable(env), x, y: printable(y), curves, published: Vec::new() }
    };
    let runs = || variants.iter().flat_map(|(_, runs)| runs);
    let longest = runs().filter_map(|run| run.scores(SECONDS).pop()).map(|[seconds, _]| seconds).fold(0.0, f64::max);
    let units = [("hours", 3600.0), ("minutes", 60.0)];
    let (unit, seconds) = units.into_iter().find(|(_, seconds)| longest > 3.0 * seconds).unwrap_or(("seconds", 1.0));
    let by_time = |run: &Run| run.scores(SECONDS).into_iter().map(|[time, score]| [time / seconds, score]).collect();

    let mut figures = vec![figure("steps", "score", &|run| run.scores(STEPS)), figure(unit, "score", &by_time)];
    let published = published(env, &Vec::from_iter(runs().copied()));
    if !published.is_empty() {
        figures.push(Figure { published, ..figure("steps", "score", &|run| run.scores(STEPS)) });
    }
    for loss in BTreeSet::from_iter(runs().flat_map(|run| run.log.by_name.keys()).filter(|name| is_loss(name))) {
        figures.push(figure("steps", loss.trim_end_matches("Average"), &|run| run.log.points(STEPS, loss)));
    }
    figures.push(figure("steps", "steps per second", &|run| run.log.points(STEPS, SPEED)));
    figures.retain(|figure| !figure.curves.is_empty());
    figures
}

/// The scores of Atari 100k if all `runs` keep to its rules, and else Dopamine's, as far as the longest run goes.
fn published(env: &str, runs: &[&Run]) -> Vec<PublishedCurve> {
    let longest = runs.iter().map(|run| run.steps).max().unwrap_or(0);
    let is_sticky = |run: &&Run| run.settings.get("env.sticky_probability").is_some_and(|own| own.parse() != Ok(0.0));
    let of_100k = atari_100k_scores(env);
    if longest <= MAX_STEPS_OF_100K && !runs.iter().any(is_sticky) && !of_100k.is_empty() {
        return of_100k;
    }
    let mut curves = dopamine_curves(env);
    for PublishedCurve { points, .. } in &mut curves {
        points.truncate(1 + points.partition_point(|[steps, _]| *steps < longest as f64).max(1));
    }
    curves
}

/// At the x of each of their points or, if those are too many, of an evenly spaced choice of them.
fn summarise(lines: &[Vec<[f64; 2]>]) -> Vec<(f64, Summary)> {
    let mut xs: Vec<f64> = lines.iter().flatten().map(|[x, _]| *x).collect();
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let count = xs.len().min(MAX_POINTS);
    let chosen = (0..count).map(|point| xs[point * (xs.len() - 1) / (count - 1).max(1)]);
    chosen.map(|x| (x, Summary::of(lines.iter().filter_map(|line| value_at(line, x))))).collect()
}

/// Linear between its points, and nothing outside them.
fn value_at(line: &[[f64; 2]], x: f64) -> Option<f64> {
    let next = line.partition_point(|[own, _]| *own <= x);
    let [x0, y0] = line[next.checked_sub(1)?];
    if x0 == x { Some(y0) } else { line.get(next).map(|[x1, y1]| y0 + (y1 - y0) * (x - x0) / (x1 - x0)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_counts_between_its_rows_and_not_after_its_end() {
        let points = summarise(&[vec![[0.0, 0.0], [4.0, 8.0]], vec![[1.0, 4.0], [2.0, 10.0]]]);
        let found: Vec<_> = points.iter().map(|(x, own)| [*x, own.min, own.mean, own.max]).collect();
        assert_eq!(found, [[0., 0., 0., 0.], [1., 2., 3., 4.], [2., 4., 7., 10.], [4., 8., 8., 8.]]);
    }
}

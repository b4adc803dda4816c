//! `eval --video`.

use gif::{ColorOutput, DecodeOptions};

use crate::shell::{SHORT, Shell};

/// The whole image after each frame, and the hundredths of a second that it stays.
fn frames(bytes: &[u8]) -> Vec<(Vec<u8>, u16)> {
    let mut options = DecodeOptions::new();
    options.set_color_output(ColorOutput::RGBA);
    let mut decoder = options.read_info(bytes).unwrap();
    let width = usize::from(decoder.width());
    let (mut canvas, mut frames) = (vec![0; 4 * width * usize::from(decoder.height())], Vec::new());
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        let below = canvas[4 * width * usize::from(frame.top)..].chunks_mut(4);
        below.zip(frame.buffer.chunks(4)).filter(|(_, new)| new[3] > 0).for_each(|(old, new)| old.copy_from_slice(new));
        frames.push((canvas.clone(), frame.delay));
    }
    frames
}

#[test]
fn a_video_is_the_first_episode_in_real_time_and_changes_no_score() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    let flags = "run --episodes 5 --set eval.envs=2 --epsilon 1";
    let recorded = shell.json(&format!("eval {flags} --video new/pole.gif --record steps.json"));
    assert_eq!(recorded, shell.json(&format!("eval {flags}")));

    let (frames, steps) = (frames(&shell.read("new/pole.gif")), recorded["scores"][0].as_f64().unwrap() as usize);
    assert_eq!(Vec::from_iter(frames.iter().map(|(_, delay)| *delay)), [vec![2; steps], vec![100]].concat());
    // A pole that left a trail would cover more and more.
    let pole = |(canvas, _): &(Vec<u8>, u16)| canvas.chunks(4).filter(|pixel| *pixel == [230, 159, 0, 255]).count();
    assert!(frames.iter().map(pole).all(|pixels| (200..320).contains(&pixels)));
    assert!(frames[0].0 != frames[steps].0);

    let weights = shell.read("run/model.safetensors");
    shell.assert_refused("eval run --video run/model.safetensors", "only a .gif file is replaced");
    assert!(shell.read("run/model.safetensors") == weights);
}

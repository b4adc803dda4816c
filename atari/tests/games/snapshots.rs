//! Snapshots that are damaged, or forged with a valid checksum.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rlburn_atari::AtariConfig;
use rlburn_core::{End, Env, Rng, Seed, StateReader, StateWriter};

use crate::player::Player;

/// A game for each type of cartridge, then ones with a taller screen, unfinished frames, and menus to pass at a reset.
const GAMES: [&str; 13] = [
    "pong",
    "space_invaders",
    "asterix",
    "road_runner",
    "elevator_action",
    "klax",
    "montezuma_revenge",
    "robotank",
    "pitfall2",
    "adventure",
    "qbert",
    "double_dunk",
    "video_cube",
];
/// The two frame buffers, which follow two flags at the start of a snapshot.
const PIXELS: std::ops::Range<usize> = 2..2 + 2 * 160 * 300;
const TRUE: u32 = 0xfab1_fab2;
const FALSE: u32 = 0xbad1_bad2;
const EDGES: [u32; 16] =
    [0, 1, 2, 4, 8, 16, 129, 159, 160, 228, 0x800, 0x2aaa_a000, 0x7fff_ffff, u32::MAX, TRUE, FALSE];

/// A game's saved state, taken apart.
#[derive(Clone, PartialEq)]
struct Saved {
    held_action: u8,
    steps: u64,
    stack: Vec<u8>,
    game: String,
    snapshot: Vec<u8>,
}

impl Saved {
    fn of(player: &Player) -> Self {
        let bytes = player.saved();
        let mut source = &bytes[..];
        let mut state = StateReader::new(&mut source);
        state.section("atari", 1).unwrap();
        let (held_action, steps) = state.value().unwrap();
        let stack = state.bytes().unwrap();
        state.section("emulator", 1).unwrap();
        Self { held_action, steps, stack, game: state.value().unwrap(), snapshot: state.bytes().unwrap() }
    }

    fn with_checksum(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut state = StateWriter::new(&mut bytes);
        state.section("atari", 1).unwrap();
        state.value(&(self.held_action, self.steps)).unwrap();
        state.bytes(&self.stack).unwrap();
        state.section("emulator", 1).unwrap();
        state.value(&self.game).unwrap();
        state.bytes(&self.snapshot).unwrap();
        state.value(&crc32c::crc32c(&self.snapshot)).unwrap();
        bytes
    }

    /// Where the words of a chip begin: after its name, which follows its own length.
    fn start_of(&self, chip: &str) -> usize {
        let name = [&(chip.len() as u32).to_le_bytes(), chip.as_bytes()].concat();
        let mut windows = self.snapshot[PIXELS.end..].windows(name.len());
        PIXELS.end + windows.position(|window| window == name).unwrap() + name.len()
    }

    fn set_word_at(&mut self, place: usize, value: u32) {
        self.snapshot[place..][..4].copy_from_slice(&value.to_le_bytes());
    }

    fn set_word(&mut self, chip: &str, index: usize, value: u32) {
        self.set_word_at(self.start_of(chip) + 4 * index, value);
    }

    fn word(&self, chip: &str, index: usize) -> u32 {
        u32::from_le_bytes(*self.snapshot[self.start_of(chip) + 4 * index..].first_chunk().unwrap())
    }

    fn ram(&self, address: usize) -> u8 {
        self.word("M6532", 1 + address - 0x80) as u8
    }

    fn set_ram(&mut self, address: usize, bytes: &[u8]) {
        let start = self.start_of("M6532") + 4 * (1 + address - 0x80);
        for (index, &byte) in bytes.iter().enumerate() {
            self.set_word_at(start + 4 * index, byte.into());
        }
    }

    /// Puts 6502 code at the start of RAM, and points the processor at it.
    fn set_program(&mut self, code: &[u8]) {
        self.set_ram(0x80, code);
        self.set_word("M6502Low", 5, 0x80);
    }

    /// Marks the frame as unfinished, so that the next one goes on with the saved clocks.
    fn set_unfinished(&mut self) {
        self.snapshot[0] = 1;
    }

    /// The places of words that are not pixels, the console's RAM, or the digits of its random generator.
    fn fields(&self) -> Vec<usize> {
        let words_of = |chip: &str, indices: std::ops::Range<usize>| {
            let start = self.start_of(chip);
            indices.map(move |index| start + 4 * index)
        };
        // Names and single bytes come between these words, so every alignment is tried.
        let head = PIXELS.end..self.start_of("System") + 8;
        let tail = self.start_of("TIASound")..self.snapshot.len() - 3;
        let chips = [("M6502Low", 0..15), ("M6532", 0..1), ("M6532", 129..137), ("TIA", 0..55)];
        let chips = chips.into_iter().flat_map(|(chip, indices)| words_of(chip, indices));
        // Repeated, to weigh about as much as the rest.
        head.chain(tail).chain(chips.cycle().take(400)).collect()
    }

    fn forged(&self, rng: &mut Rng) -> Self {
        let mut forged = self.clone();
        if rng.random_bool(0.5) {
            forged.set_unfinished();
        }
        if rng.random_bool(0.3) {
            forged.set_program(&random_program(rng));
        }
        let fields = self.fields();
        for _ in 0..rng.random_range(1..=3) {
            let place = *fields.choose(rng).unwrap();
            match rng.random_range(0..20) {
                0..8 => forged.set_word_at(place, *EDGES.choose(rng).unwrap()),
                8..11 => forged.set_word_at(place, rng.random()),
                11..15 => forged.snapshot[place] = rng.random(),
                15..18 => forged.snapshot[place] = forged.snapshot[place].wrapping_add_signed(rng.random_range(-4..=4)),
                _ => forged.snapshot[rng.random_range(PIXELS.end..self.snapshot.len())] = rng.random(),
            }
        }
        if rng.random_bool(0.03) {
            forged.snapshot.resize(rng.random_range(PIXELS.end..self.snapshot.len() + 100), 0);
        }
        forged
    }
}

/// A loop that fills RAM, and writes to and reads from the video chip, the timer and the cartridge at random.
fn random_program(rng: &mut Rng) -> Vec<u8> {
    let [load, store_to_chip, read, store, jump] = [0xa9, 0x85, 0xad, 0x8d, 0x4c];
    let mut code = Vec::new();
    while code.len() < 120 {
        let page = *[0x00, 0x02, 0x10, 0x1f].choose(rng).unwrap();
        match rng.random_range(0..4) {
            0 => code.extend([*[read, store].choose(rng).unwrap(), rng.random(), page]),
            _ => code.extend([load, rng.random(), store_to_chip, rng.random_range(0..0x2d)]),
        }
    }
    code.extend([jump, 0x80, 0x00]);
    code
}

fn after_playing(game: &str, steps: usize) -> Player {
    let mut player = Player::new(&AtariConfig::default().max_noops(0).clip_reward(false), game, 0);
    (0..steps).for_each(|_| _ = player.act_at_random());
    player
}

/// `RLBURN_FUZZ_ROUNDS` makes it longer, for a build with a sanitizer.
#[test]
fn a_forged_snapshot_is_refused_and_changes_nothing_or_else_plays_on_to_a_valid_state() {
    let rounds = std::env::var("RLBURN_FUZZ_ROUNDS").map_or(120, |rounds| rounds.parse().unwrap());
    let mut rng = Seed::new(rounds).rng();
    for game in GAMES {
        let mut player = after_playing(game, 30);
        let genuine = Saved::of(&player);
        let mut accepted = 0;
        for round in 0..rounds {
            let before = Saved::of(&player);
            if player.restore(&genuine.forged(&mut rng).with_checksum()).is_err() {
                assert!(Saved::of(&player).snapshot == before.snapshot, "{game}, round {round}");
                continue;
            }
            accepted += 1;
            player.act_at_random();
            player.env.picture().unwrap();
            if accepted % 16 == 0 {
                // It may fail, if the game cannot start from this RAM.
                _ = player.reset();
            }
            player.act_at_random();
            assert!(player.restore(&player.saved()).is_ok(), "{game}, round {round}");
        }
        assert!((rounds / 10..rounds * 9 / 10).contains(&accepted), "{game}: {accepted} of {rounds} were accepted");
    }
}

#[test]
fn a_length_or_an_index_just_out_of_range_is_refused() {
    let cases = [
        ("pong", "System", 1, 0x7fff_ffff, "the length of a string"),
        ("pong", "M6532", 0, 129, "the size of RAM"),
        ("pong", "M6532", 130, 32, "the timer's shift"),
        ("pong", "TIA", 0, 1, "the frame's start"),
        ("pong", "TIA", 2, 228 * 400, "the frame's end"),
        ("pong", "TIA", 3, 228 * 40, "the beam's clock"),
        ("pong", "TIA", 4, 229, "the rest of the line"),
        ("pong", "TIA", 30, 16, "a player's motion"),
        ("pong", "TIA", 41, 160, "a player's position"),
        ("asterix", "CartridgeF8", 0, 2, "the bank"),
        ("road_runner", "CartridgeF6", 0, 4, "the bank"),
        ("elevator_action", "CartridgeF8SC", 0, 2, "the bank"),
        ("klax", "CartridgeF6SC", 1, 129, "the size of the cartridge's RAM"),
        ("montezuma_revenge", "CartridgeE0", 4, 8, "a slice"),
        ("pitfall2", "CartridgeDPC", 20, 0x800, "a counter"),
    ];
    for (game, chip, index, value, what) in cases {
        let mut player = after_playing(game, 1);
        let mut forged = Saved::of(&player);
        forged.set_word(chip, index, value);
        let error = player.restore(&forged.with_checksum()).expect_err(what);
        assert_eq!(error.to_string(), format!("saved state: the emulator's snapshot of {game} is invalid"));
    }
}

#[test]
fn a_damaged_or_foreign_snapshot_is_refused() {
    let mut pong = after_playing("pong", 0);
    let mut damaged = pong.saved();
    let in_the_snapshot = damaged.len() - 100;
    damaged[in_the_snapshot] ^= 1;
    let breakout = Saved::of(&after_playing("breakout", 0));
    let renamed = Saved { game: "pong".into(), ..breakout.clone() };
    let no_such_action = Saved { held_action: 18, ..Saved::of(&pong) };
    let cases = [
        (damaged, "checksum"),
        (breakout.with_checksum(), "breakout"),
        (renamed.with_checksum(), "invalid"),
        (no_such_action.with_checksum(), "position 18"),
    ];
    for (bytes, cause) in cases {
        assert!(pong.restore(&bytes).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn the_step_count_does_not_wrap_round() {
    let mut pong = after_playing("pong", 0);
    pong.restore(&Saved { steps: u64::MAX, ..Saved::of(&pong) }.with_checksum()).unwrap();
    assert_eq!(pong.act(0).end, Some(End::Truncated));
}

/// Three times the count of cycles, as an `i32`, indexes the video chip's tables.
#[test]
fn the_clock_of_a_frame_that_never_ends_does_not_overflow() {
    let mut pong = after_playing("pong", 0);
    let mut spinning = Saved::of(&pong);
    spinning.set_program(&[0x4c, 0x80, 0x00]);
    spinning.set_unfinished();
    let max_cycles = i32::MAX as u32 / 3;
    spinning.set_word("System", 0, max_cycles - 1000);
    pong.restore(&spinning.with_checksum()).unwrap();
    pong.act(0);
    assert!(Saved::of(&pong).word("System", 0) < max_cycles);
}

/// The last slice holds the address at which the program starts, and a reset leaves it as it is.
#[test]
fn a_reset_that_never_reaches_the_games_mode_is_an_error() {
    let mut player = after_playing("tutankham", 0);
    let mut saved = Saved::of(&player);
    saved.set_word("CartridgeE0", 4, 0);
    saved.set_ram(0x80, &[0xff; 128]);
    player.restore(&saved.with_checksum()).unwrap();
    assert_eq!(player.reset().unwrap_err().to_string(), "the emulator could not reset tutankham");
}

#[test]
fn a_timer_that_was_saved_on_the_last_frame_of_a_game_still_ends_it() {
    for (game, timer) in [("hangman", 0xf1), ("video_cube", 0xdb)] {
        let mut player = after_playing(game, 0);
        let mut saved = Saved::of(&player);
        // LDA #0, STA timer, and spin.
        saved.set_program(&[0xa9, 0x00, 0x85, timer, 0x4c, 0x84, 0x00]);
        saved.set_ram(timer.into(), &[255]);
        player.restore(&saved.with_checksum()).unwrap();
        assert_eq!(player.act(0).end, Some(End::Terminated), "{game}");
    }
}

#[test]
fn the_slices_that_a_cartridge_had_selected_are_mapped_again() {
    let first_byte_of = |slice: u32| {
        let mut player = after_playing("montezuma_revenge", 0);
        let mut saved = Saved::of(&player);
        // LDA $1000, and spin.
        saved.set_program(&[0xad, 0x00, 0x10, 0x4c, 0x83, 0x00]);
        saved.set_word("CartridgeE0", 1, slice);
        player.restore(&saved.with_checksum()).unwrap();
        player.act(0);
        Saved::of(&player).word("M6502Low", 0)
    };
    assert_ne!(first_byte_of(0), first_byte_of(1));
}

/// Where Miniature Golf keeps the digits that it shows.
const STROKES: usize = 0x87;
const PAR: usize = 0x88;

fn decimal(byte: u8) -> f32 {
    f32::from(byte / 16 * 10 + byte % 16)
}

/// Random play hardly ever sinks a ball, so this moves to the second hole by hand, and gives the first one's score.
fn finish_hole(golf: &mut Player) -> f32 {
    let mut saved = Saved::of(golf);
    // LDA #2, STA hole, and spin.
    saved.set_program(&[0xa9, 0x02, 0x85, 0xaf, 0x4c, 0x84, 0x00]);
    golf.restore(&saved.with_checksum()).unwrap();
    golf.act(0).score
}

#[test]
fn miniature_golf_scores_the_hole_in_which_it_was_saved() {
    let par = decimal(Saved::of(&after_playing("miniature_golf", 0)).ram(PAR));
    let mut golf = after_playing("miniature_golf", 600);
    let strokes = decimal(Saved::of(&golf).ram(STROKES));
    assert!(par > 0.0 && strokes > par, "par {par}, {strokes} strokes");
    assert_eq!(finish_hole(&mut golf), par - strokes);
}

/// ALE writes them so, and older checkpoints hold what it wrote.
#[test]
fn miniature_golf_with_flags_for_counts_scores_the_strokes_since() {
    let mut golf = after_playing("miniature_golf", 300);
    let mut saved = Saved::of(&golf);
    let counts = saved.snapshot.len() - 4 * 8;
    for (index, flag) in [TRUE, TRUE, FALSE, TRUE, FALSE].into_iter().enumerate() {
        saved.set_word_at(counts + 4 * index, flag);
    }
    golf.restore(&saved.with_checksum()).unwrap();
    (0..300).for_each(|_| _ = golf.act_at_random());
    let strokes_since = decimal(Saved::of(&golf).ram(STROKES)) - decimal(saved.ram(STROKES));
    assert!(strokes_since > 0.0);
    assert_eq!(finish_hole(&mut golf), -strokes_since);
}

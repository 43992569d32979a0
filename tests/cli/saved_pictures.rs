//! PNG and JPEG files that bend their standards, and that other readers open.

use warpline::ndarray::array;

use crate::files::pack;
use crate::support::{ROCKET_JPEG, Sandbox, assert_mentions, grey_seen_in, refusal_of};

#[test]
fn a_transparent_grey_is_masked_to_the_depth() {
    for bits in [1, 2, 4, 8] {
        let top = u8::MAX >> (8 - bits);
        for (key, alphas) in [([0xFF, 0xFF], [0.0, 255.0]), ([1, !top], [255.0, 0.0])] {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, 2, 1);
            encoder.set_depth(png::BitDepth::from_u8(bits).unwrap());
            encoder.set_trns(key.to_vec());
            let row = pack(array![[[top.into()], [0]]].view(), bits.into());
            encoder.write_header().unwrap().write_image_data(&row).unwrap();
            let want = array![[[255.0, alphas[0]], [0.0, alphas[1]]]].into_dyn();
            assert_eq!(Sandbox::with("in", &file).load_picture("in").1, want, "{bits} bits");
        }
    }
}

/// Eight grey blocks in two scans: their means, and then one wave each.
fn progressive_jpeg(restarts: bool) -> Vec<u8> {
    let restart: &[u8] = if restarts { b"\xFF\xD0" } else { b"" };
    let halves = |half: &[u8]| [half, restart, half].concat();
    let segment = |marker, body: &[u8]| [&[0xFF, marker, 0, body.len() as u8 + 2], body].concat();
    [
        vec![0xFF, 0xD8],
        segment(0xDB, &[&[0][..], &[8; 64]].concat()),
        segment(0xC2, &[8, 0, 8, 0, 64, 1, 1, 0x11, 0]),
        segment(0xC4, &[&[0x00, 1][..], &[0; 15], &[3]].concat()),
        segment(0xC4, &[&[0x10, 0, 2][..], &[0; 14], &[0, 4]].concat()),
        segment(0xDD, &[0, 4 * u8::from(restarts)]),
        segment(0xDA, &[1, 1, 0, 0, 0, 0]),
        halves(&[0b0111_0101; 2]),
        segment(0xDA, &[1, 1, 0, 1, 63, 0]),
        halves(&[0b0111_0100; 4]),
        vec![0xFF, 0xD9],
    ]
    .concat()
}

#[test]
fn a_jpeg_that_lacks_only_its_end_marker_is_read_with_a_note() {
    for whole in [ROCKET_JPEG, &progressive_jpeg(false), &progressive_jpeg(true)] {
        for missing in [1, 2] {
            let file = &whole[..whole.len() - missing];
            assert_eq!(grey_seen_in(file), grey_seen_in(whole));
            let run = Sandbox::with("in.jpg", file).run("gradients in.jpg");
            assert_mentions(&run.stderr, &["note: in.jpg", "end marker"]);
        }
    }
}

#[test]
fn a_progressive_jpeg_cut_in_or_between_its_scans_is_truncated() {
    for whole in [false, true].map(progressive_jpeg) {
        for missing in 3..30 {
            assert_mentions(&refusal_of(&whole[..whole.len() - missing]), &["truncated"]);
        }
    }
}

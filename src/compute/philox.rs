//! Counter-based random bits, as in cuda/compute/philox.cuh.

/// Philox4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
#[inline]
pub(crate) fn philox(seed: u64, draw: u64, counter: u64) -> [u64; 2] {
    let halves = |word: u64| [word as u32, (word >> 32) as u32];
    let ([mut a, mut b], [mut c, mut d], mut key) = (halves(counter), halves(draw), halves(seed));
    for _ in 0..10 {
        let (left, right) =
            (halves(u64::from(a) * 0xd251_1f53), halves(u64::from(c) * 0xcd9e_8d57));
        [a, b, c, d] = [right[1] ^ b ^ key[0], right[0], left[1] ^ d ^ key[1], left[0]];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    [u64::from(b) << 32 | u64::from(a), u64::from(d) << 32 | u64::from(c)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_its_published_answers() {
        let answer = |counter, draw, seed| philox(seed, draw, counter);
        assert_eq!(answer(0, 0, 0), [0xe169_c58d_6627_e8d5, 0x9b00_dbd8_bc57_ac4c]);
        assert_eq!(answer(!0, !0, !0), [0x41c8_3b0e_408f_276d, 0x6d54_51fd_a20b_c7c6]);
        assert_eq!(
            answer(0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e, 0x299f_31d0_a409_3822),
            [0x94fd_cceb_d16c_fe09, 0x2412_6ea1_5001_e420]
        );
    }
}

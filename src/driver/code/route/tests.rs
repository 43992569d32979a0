use super::*;

const fn arch(number: u32) -> Version {
    Version::from_arch(number)
}

const fn cubin(number: u32) -> Cubin {
    Cubin { arch: arch(number), is_specific: false }
}

const FX_1800: Version = arch(11);
const K4000: Version = arch(30);
const K80: Version = arch(37);
const V100: Version = arch(70);
const T4: Version = arch(75);
const H100: Version = arch(90);

const DRIVER_340: Version = Version::new(6, 5);
const DRIVER_470: Version = Version::new(11, 4);
const DRIVER_580: Version = Version::new(13, 0);

const NO_NVCC: Result<Build, &str> = Err("this build found no nvcc");
const NVCC_11_8: Result<Build, &str> = nvcc(11, 8, 35, const { &[cubin(35)] });
const NVCC_13_0: Result<Build, &str> = nvcc(13, 0, 75, &[]);
const NVCC_13_1: Result<Build, &str> = nvcc(13, 1, 75, &[]);

const KNOWN_TO_11: &[Version] = &[arch(35), K80, arch(50), V100, T4, arch(80), arch(86), H100];
const KNOWN_TO_13: &[Version] = &[T4, arch(80), arch(86), H100, arch(100), arch(120)];
const NVRTC_11_8: Nvrtc = Nvrtc(Version::new(11, 8), KNOWN_TO_11);
const NVRTC_13_0: Nvrtc = Nvrtc(Version::new(13, 0), KNOWN_TO_13);
const NVRTC_13_1: Nvrtc = Nvrtc(Version::new(13, 1), KNOWN_TO_13);

const fn nvcc(
    major: u32,
    minor: u32,
    ptx: u32,
    cubins: &'static [Cubin],
) -> Result<Build, &'static str> {
    Ok(Build { toolkit: Version::new(major, minor), ptx: arch(ptx), cubins })
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Nvrtc(Version, &'static [Version]);

impl Compiler for Nvrtc {
    fn version(&self) -> Version {
        self.0
    }

    fn architectures(&self) -> &[Version] {
        self.1
    }

    fn absence() -> String {
        "NVRTC was not found".into()
    }
}

fn machine(card: Version, driver: Version, build: Result<Build, &'static str>) -> Facts {
    Facts { card, driver, build, allowed: Allowed::Any }
}

#[track_caller]
fn assert_route(facts: Facts, compilers: &[Nvrtc], route: Route<Nvrtc>) {
    assert_eq!(facts.choose(compilers.to_vec()).unwrap(), route);
}

#[track_caller]
fn assert_refused(facts: Facts, compilers: &[Nvrtc], kind: ErrorKind, words: &[&str]) {
    let error = facts.choose(compilers.to_vec()).unwrap_err();
    assert_eq!(error.kind(), kind);
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_k80_takes_the_kepler_cubin() {
    let route = Route::Embedded(Target::Cubin(arch(35)));
    assert_route(machine(K80, DRIVER_470, NVCC_11_8), &[], route);
}

#[test]
fn a_k80_cannot_take_the_ptx_of_its_last_toolkit() {
    let facts = machine(K80, DRIVER_470, nvcc(11, 8, 35, &[]));
    assert_refused(facts, &[], ErrorKind::NoKernels, &["newer than the driver"]);
}

#[test]
fn a_k80_passes_over_an_nvrtc_that_dropped_it() {
    let facts = machine(K80, DRIVER_470, NVCC_13_0);
    assert_route(facts, &[NVRTC_13_0, NVRTC_11_8], Route::Nvrtc(NVRTC_11_8, Target::Cubin(K80)));
    assert_refused(facts, &[NVRTC_13_0], ErrorKind::NoKernels, &["NVRTC 13.0", "CUDA 11.8"]);
}

#[test]
fn old_quadros_are_refused_for_the_card_and_not_for_its_driver() {
    for (card, driver, name) in [(FX_1800, DRIVER_340, "1.1"), (K4000, DRIVER_470, "3.0")] {
        let facts = machine(card, driver, NVCC_11_8);
        assert_refused(facts, &[NVRTC_11_8], ErrorKind::Unsupported, &[name, "CPU"]);
    }
}

#[test]
fn a_driver_before_470_is_refused() {
    let facts = machine(T4, Version::new(10, 2), NVCC_11_8);
    assert_refused(facts, &[], ErrorKind::NoDriver, &["10.2", "470"]);
}

#[test]
fn a_t4_and_an_h100_take_ptx_without_loading_nvrtc() {
    for card in [T4, H100] {
        for (build, ptx) in [(NVCC_13_0, T4), (NVCC_11_8, arch(35))] {
            let untouched = std::iter::from_fn(|| -> Option<Nvrtc> { panic!("NVRTC was loaded") });
            let route = machine(card, DRIVER_580, build).choose(untouched).unwrap();
            assert_eq!(route, Route::Embedded(Target::Ptx(ptx)));
        }
    }
}

#[test]
fn a_cubin_serves_its_own_major_version_upwards() {
    let build = nvcc(13, 0, 75, const { &[cubin(80), cubin(86)] });
    for (card, target) in [
        (arch(80), Target::Cubin(arch(80))),
        (arch(89), Target::Cubin(arch(86))),
        (H100, Target::Ptx(T4)),
        (T4, Target::Ptx(T4)),
    ] {
        assert_route(machine(card, DRIVER_580, build), &[], Route::Embedded(target));
    }
}

#[test]
fn a_cubin_needs_a_driver_of_its_toolkits_major_version() {
    let facts = machine(T4, DRIVER_470, nvcc(13, 0, 75, const { &[cubin(75)] }));
    assert_refused(facts, &[NVRTC_13_0], ErrorKind::NoKernels, &["CUDA 11.4"]);
}

#[test]
fn a_card_newer_than_the_toolkit_takes_ptx() {
    let facts = machine(arch(120), DRIVER_580, NO_NVCC);
    assert_route(facts, &[NVRTC_11_8], Route::Nvrtc(NVRTC_11_8, Target::Ptx(H100)));
    assert_route(Facts { build: NVCC_11_8, ..facts }, &[], Route::Embedded(Target::Ptx(arch(35))));
}

#[test]
fn ptx_newer_than_the_driver_gives_way_to_a_cubin_from_nvrtc() {
    let facts = machine(H100, DRIVER_580, NVCC_13_1);
    assert_route(facts, &[NVRTC_13_1], Route::Nvrtc(NVRTC_13_1, Target::Cubin(H100)));
    assert_refused(facts, &[], ErrorKind::NoKernels, &["nvcc 13.1", "not found"]);
}

#[test]
fn a_v100_is_told_its_last_toolkit() {
    let facts = machine(V100, DRIVER_580, NVCC_13_0);
    assert_refused(facts, &[NVRTC_13_0], ErrorKind::NoKernels, &["CUDA 12.9"]);
}

#[test]
fn the_setting_forces_one_way() {
    let facts = Facts { allowed: Allowed::Nvrtc, ..machine(H100, DRIVER_580, NVCC_13_0) };
    assert_route(facts, &[NVRTC_13_0], Route::Nvrtc(NVRTC_13_0, Target::Cubin(H100)));
    assert_refused(facts, &[], ErrorKind::NoKernels, &["WARPLINE_KERNELS"]);
    let facts = Facts { allowed: Allowed::Embedded, build: NO_NVCC, ..facts };
    assert_refused(facts, &[NVRTC_13_0], ErrorKind::NoKernels, &["WARPLINE_KERNELS", "no nvcc"]);
}

#[test]
fn a_tegra_architecture_matches_only_itself() {
    let known = [50, 52, 53, 60, 61, 62, 70, 72, 80, 86, 87, 90, 100, 101, 110];
    let nvrtc = Nvrtc(Version::new(12, 8), known.map(arch).to_vec().leak());
    let cubins = TEGRA.map(|tegra| (tegra, Target::Cubin(arch(tegra))));
    for (card, target) in cubins.into_iter().chain([
        (75, Target::Cubin(V100)),
        (89, Target::Cubin(arch(86))),
        (103, Target::Cubin(arch(100))),
        (120, Target::Ptx(arch(100))),
    ]) {
        assert_route(
            machine(arch(card), DRIVER_580, NO_NVCC),
            &[nvrtc],
            Route::Nvrtc(nvrtc, target),
        );
    }
    let orin = machine(arch(87), DRIVER_580, nvcc(13, 0, 75, const { &[cubin(86)] }));
    assert_route(orin, &[], Route::Embedded(Target::Ptx(T4)));
}

#[test]
fn a_cubin_with_an_architectures_own_features_serves_no_later_card() {
    let build = nvcc(13, 0, 75, const { &[Cubin { is_specific: true, ..cubin(100) }] });
    for (card, target) in [(100, Target::Cubin(arch(100))), (103, Target::Ptx(T4))] {
        assert_route(machine(arch(card), DRIVER_580, build), &[], Route::Embedded(target));
    }
}

#[test]
fn only_a_cubin_that_the_driver_refuses_gives_way_to_ptx() {
    let (cubin, ptx) = (Target::Cubin(H100), Target::Ptx(T4));
    let load = |first: Target, fallback, kind| {
        first.or_ptx(fallback, |target| match target == first {
            true => Err(crate::Error::new(kind, "refused")),
            false => Ok(target),
        })
    };
    assert_eq!(load(cubin, Some(T4), ErrorKind::Driver).unwrap(), ptx);
    assert!(load(cubin, None, ErrorKind::Driver).is_err());
    assert!(load(cubin, Some(T4), ErrorKind::OutOfMemory).is_err());
    assert!(load(Target::Ptx(H100), Some(T4), ErrorKind::Driver).is_err());
}

#[test]
fn the_advice_names_a_package_that_fits_the_card_and_the_driver() {
    for (card, driver, package) in [
        (K80, DRIVER_470, "(pip install nvidia-cuda-nvrtc-cu11)"),
        (T4, DRIVER_470, "(pip install nvidia-cuda-nvrtc-cu11)"),
        (V100, DRIVER_580, "(pip install nvidia-cuda-nvrtc-cu12)"),
        (H100, Version::new(12, 4), "(pip install nvidia-cuda-nvrtc-cu12)"),
        (H100, DRIVER_580, "(pip install \"nvidia-cuda-nvrtc==13.*\")"),
    ] {
        let facts = machine(card, driver, NO_NVCC);
        assert_refused(facts, &[], ErrorKind::NoKernels, &[package, "rebuild with WARPLINE_NVCC"]);
        assert!(facts.choose_compiler::<Nvrtc>([]).unwrap_err().to_string().contains(package));
    }
    assert!(Package::CUFFT.advice(DRIVER_580).contains("nvidia-cufft==12.*"));
}

#[test]
fn a_maths_library_must_serve_the_card_and_the_driver() {
    let serves = |card, driver, (major, minor)| {
        machine(card, driver, NO_NVCC)
            .machine()
            .expect_library_of(Version::new(major, minor))
            .is_ok()
    };
    assert!(serves(K80, DRIVER_470, (11, 8)) && !serves(K80, DRIVER_470, (12, 0)));
    assert!(serves(V100, DRIVER_580, (12, 9)) && !serves(V100, DRIVER_580, (13, 0)));
    assert!(serves(H100, DRIVER_580, (13, 1)) && !serves(T4, DRIVER_470, (12, 0)));
    assert!(serves(H100, DRIVER_580, (11, 8)) && !serves(H100, DRIVER_580, (11, 4)));
    assert!(serves(arch(120), DRIVER_580, (12, 8)) && !serves(arch(120), DRIVER_580, (12, 0)));
}

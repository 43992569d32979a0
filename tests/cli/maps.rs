//! A map keeps its place on Earth, and whatever depends on no-data is no-data.

use serde_json::json;
use warpline::ndarray::{Array2, Array3, Axis, array, s};

use crate::files::{npy_of, npy_of_array};
use crate::support::{Sandbox, assert_mentions};
use crate::tagged::Field::{self, Doubles, Ratio, Shorts, Text};
use crate::tagged::{NO_DATA, Written, single};

const SCALE: u16 = 33_550;
const TIES: u16 = 33_922;
const MATRIX: u16 = 34_264;
const KEYS: u16 = 34_735;
const NORTH_UP: [(u16, Field<'_>); 2] =
    [(SCALE, Doubles(&[10.0, 20.0, 0.0])), (TIES, Doubles(&[1.0, 2.0, 0.0, 3e5, 6e6, 0.0]))];

fn written(file: &[u8], command: &str) -> Written {
    let sandbox = Sandbox::with("in.tif", file);
    let mut centre = Array2::<f64>::zeros((3, 5));
    centre[[1, 2]] = 1.0;
    sandbox.write("centre.npy", &npy_of_array("<f4", &centre));
    sandbox.write("cross.npy", &npy_of("<f4", "(3, 3)", &[0., 1., 0., 1., -4., 1., 0., 1., 0.]));
    sandbox.report(&format!("{command} in.tif"));
    Written::new(sandbox.read("in.tif"))
}

/// Where on Earth a point lies, by any of GeoTIFF's three forms.
fn place_of(map: &mut Written, [x, y]: [f64; 2]) -> [f64; 2] {
    let [scale, ties, matrix] = [SCALE, TIES, MATRIX].map(|tag| map.numbers(tag));
    if !scale.is_empty() {
        return [ties[3] + (x - ties[0]) * scale[0], ties[4] - (y - ties[1]) * scale[1]];
    }
    if !matrix.is_empty() {
        return [0, 4].map(|row| matrix[row] * x + matrix[row + 1] * y + matrix[row + 3]);
    }
    let [u, v, p] = [[ties[6], ties[7]], [ties[12], ties[13]], [x, y]]
        .map(|it| [it[0] - ties[0], it[1] - ties[1]]);
    let cross = |a: [f64; 2], b: [f64; 2]| a[0] * b[1] - a[1] * b[0];
    let (s, t) = (cross(p, v) / cross(u, v), cross(u, p) / cross(u, v));
    [3, 4].map(|at| ties[at] + s * (ties[at + 6] - ties[at]) + t * (ties[at + 12] - ties[at]))
}

#[test]
fn a_peak_stays_where_it_is_on_earth() {
    // Interpolation is exact on a ramp, so each sample of these two bands says where it came from.
    let ramps = Array3::from_shape_fn((9, 12, 2), |(y, x, band)| [x, y][band] as f64);
    let matrix = [9.0, 1.0, 0.0, 3e5, 2.0, -8.0, 0.0, 6e6, 0., 0., 0., 0., 0., 0., 0., 1.];
    let points = [0., 0., 0., 50., 70., 0., 8., 1., 0., 90., 75., 0., 1., 6., 0., 52., 10., 0.];
    for (form, is_point) in [
        (&NORTH_UP[..], false),
        (&NORTH_UP, true),
        (&[(MATRIX, Doubles(&matrix))], false),
        (&[(TIES, Doubles(&points))], true),
    ] {
        let keys = [1, 1, 0, 1, 1025, 0, 1, 1 + u16::from(is_point)];
        let file =
            single("f8", &ramps, &[form, &[(KEYS, Shorts(&keys)), (338, Shorts(&[0]))]].concat());
        let centre = |pixel: [f64; 2]| pixel.map(|it| it + if is_point { 0.0 } else { 0.5 });
        for command in [
            "median in.tif -o",
            "rotate in.tif --degrees 30 --expand -o",
            "rotate in.tif --degrees -90 -o",
            "convolve in.tif centre.npy --mode full -o",
            "convolve in.tif centre.npy --mode valid -o",
        ] {
            let mut out = written(&file, command);
            let image = out.page().1;
            let (x, y) = (image.dim().1 / 2 + 1, image.dim().0 / 2 - 1);
            let source = centre([image[[y, x, 0]], image[[y, x, 1]]]);
            let want = place_of(&mut Written::new(file.clone()), source);
            let found = place_of(&mut out, centre([x as f64, y as f64]));
            assert!((found[0] - want[0]).hypot(found[1] - want[1]) < 1e-3, "{command}: {found:?}");
            assert_eq!(out.numbers(KEYS), keys.map(f64::from));
        }
    }
}

#[test]
fn a_gradient_lies_between_its_two_pixels() {
    let file = single("f4", &Array3::zeros((4, 4, 1)), &NORTH_UP);
    assert_eq!(written(&file, "gradients in.tif --dx").numbers(TIES)[3..5], [3e5 - 10.0, 6e6]);
    assert_eq!(written(&file, "gradients in.tif --dy").numbers(TIES)[3..5], [3e5, 6e6 + 20.0]);
}

#[test]
fn the_pixel_size_is_kept_swapped_or_dropped() {
    for (sides, degrees, want) in [
        ([300, 100], 180, &[300.0, 100.0][..]),
        ([300, 100], 270, &[100.0, 300.0]),
        ([300, 100], 45, &[]),
        ([300, 300], 45, &[300.0, 300.0]),
    ] {
        let tags = [(282, Ratio(sides[0])), (283, Ratio(sides[1]))];
        let file = single("u1", &Array3::zeros((4, 4, 1)), &tags);
        let mut out = written(&file, &format!("rotate in.tif --degrees {degrees} -o"));
        assert_eq!([out.numbers(282), out.numbers(283)].concat(), want);
    }
}

#[test]
fn what_no_longer_holds_is_dropped() {
    let items = r#"<GDALMetadata><Item name="STATISTICS_MEAN">4</Item><Item role="offset">9</Item></GDALMetadata>"#;
    let tags = [(42_112, Text(items)), (50_844, Doubles(&[1.0; 92]))];
    let sandbox = Sandbox::with("in.tif", &single("f4", &Array3::zeros((4, 4, 1)), &tags));
    sandbox.report("median in.tif -o in.tif");
    let mut out = Written::new(sandbox.read("in.tif"));
    assert_eq!(out.text(42_112), r#"<GDALMetadata><Item role="offset">9</Item></GDALMetadata>"#);
    assert_eq!(out.numbers(50_844).len(), 92);

    sandbox.assert_refuses("gradients in.tif --dx in.tif", &["camera model", "another file"]);
    assert_mentions(&sandbox.run("gradients in.tif --dx dx.tif").stderr, &["camera model"]);
    let mut out = Written::new(sandbox.read("dx.tif"));
    assert_eq!(
        (&*out.text(42_112), out.numbers(50_844)),
        ("<GDALMetadata></GDALMetadata>", vec![])
    );
    assert_mentions(&sandbox.run("median in.tif -o out.npy").stderr, &["out.npy", "map's place"]);
}

/// Level ground at 80, with no data at (3, 3).
fn holed(code: &str, no_data: &str) -> Vec<u8> {
    let mut ground = Array3::from_elem((7, 7, 1), 80.0);
    ground[[3, 3, 0]] = no_data.parse().unwrap();
    single(code, &ground, &[(NO_DATA, Text(no_data))])
}

/// The places of a result's no-data, and its other samples.
fn holes_and_rest(mut out: Written) -> (Vec<(usize, usize)>, Vec<f64>) {
    let blank: f64 = out.text(NO_DATA).parse().unwrap();
    let image = out.page().1.remove_axis(Axis(2));
    let is_blank = |level: f64| level as f32 == blank as f32 || level.is_nan();
    let holes = image.indexed_iter().filter(|(_, level)| is_blank(**level)).map(|(at, _)| at);
    (holes.collect(), image.iter().copied().filter(|&level| !is_blank(level)).collect())
}

#[test]
fn whatever_depends_on_no_data_is_no_data() {
    let square = Vec::from_iter((2..5).flat_map(|y| (2..5).map(move |x| (y, x))));
    let cases = [("u1", "255"), ("i2", "-9999"), ("i4", "-2147483648"), ("f4", "-3.4028235e38")];
    for (code, no_data) in cases.into_iter().chain([("u2", "0"), ("f4", "nan")]) {
        let file = holed(code, no_data);
        let mut out = written(&file, "median in.tif -o");
        assert_eq!((&*out.page().0, &*out.text(NO_DATA)), (code, no_data));
        assert_eq!(holes_and_rest(out), (square.clone(), vec![80.0; 40]));

        // A weight of zero takes nothing from its sample, and a true 0 does not pass for no data.
        let (holes, rest) =
            holes_and_rest(written(&file, "convolve in.tif cross.npy --mode valid -o"));
        assert_eq!(holes, [(1, 2), (2, 1), (2, 2), (2, 3), (3, 2)]);
        assert!(rest.iter().all(|level| level.abs() < 1e-30));

        let (holes, rest) = holes_and_rest(written(&file, "rotate in.tif --degrees 30 -o"));
        assert!([(0, 0), (3, 3), (3, 4)].iter().all(|at| holes.contains(at)), "{holes:?}");
        assert!(rest.len() > 20 && rest.iter().all(|level| (level - 80.0).abs() < 1e-3));

        assert_eq!(holes_and_rest(written(&file, "gradients in.tif --dx")).0, [(3, 3), (3, 5)]);
    }
}

#[test]
fn the_value_for_no_data_follows_a_change_of_type() {
    let convolved = |file: &[u8]| written(file, "convolve in.tif centre.npy -o");
    // float16 holds this as -10,000.
    assert_eq!(holes_and_rest(convolved(&holed("f2", "-9999"))).0, [(3, 3)]);
    let beyond = single("u1", &Array3::zeros((4, 4, 1)), &[(NO_DATA, Text("-1"))]);
    assert!(convolved(&beyond).0.find_tag(tiff::tags::Tag::GdalNodata).unwrap().is_none());
}

#[test]
fn an_alpha_that_equals_no_data_spoils_no_colour() {
    let pixel = [10.0, 20.0, 30.0, 255.0];
    let tags = [(262, Shorts(&[2])), (338, Shorts(&[2])), (NO_DATA, Text("255"))];
    let file = single("u1", &Array3::from_shape_fn((7, 7, 4), |(_, _, at)| pixel[at]), &tags);
    let turned = written(&file, "rotate in.tif --degrees 30 -o").page().1;
    assert_eq!(turned.slice(s![3, 3, ..]).to_vec(), pixel);
}

#[test]
fn classes_of_under_a_byte_are_not_replaced_by_their_colours() {
    let tags = [(256, Shorts(&[4])), (258, Shorts(&[4])), (262, Shorts(&[3]))];
    let tags = [&tags[..], &[(320, Shorts(&[0; 48]))], &NORTH_UP].concat();
    let sandbox = Sandbox::with("in.tif", &single("u1", &Array3::zeros((4, 2, 1)), &tags));
    sandbox.assert_refuses("median in.tif -o in.tif", &["under 8 bits", "another file"]);
}

#[test]
fn a_median_takes_no_data_from_its_border_but_not_where_it_copies() {
    let file = holed("i2", "-9999");
    let count =
        |flags: &str| holes_and_rest(written(&file, &format!("median in.tif {flags} -o"))).0.len();
    assert_eq!(count("--border constant --fill -9999"), 9 + 24);
    assert_eq!(count("--border constant"), 9);
    assert_eq!((count("--border keep --size 7"), count("--border keep --size 9")), (1, 1));
}

#[test]
fn ranges_and_boxes_leave_no_data_out() {
    let sandbox = Sandbox::with("in.tif", &holed("i2", "-9999"));
    for flags in ["", "--memory-limit 0.5KiB", "--dx dx.npy"] {
        let report = sandbox.report(&format!("gradients in.tif {flags}"));
        assert_eq!([&report["dx"], &report["dy"]], [&json!({ "min": -80, "max": 80 }); 2]);
    }
    let (code, dx) = sandbox.load("dx.npy");
    let blank = f64::from(i32::MIN);
    assert_eq!((&*code, dx.slice(s![3, 2..6])), ("i4", array![0.0, blank, 0.0, blank].view()));
    assert_eq!(sandbox.report("boxcount in.tif")["counts"][0], 48);

    sandbox.write("void.tif", &single("u1", &Array3::zeros((2, 2, 1)), &[(NO_DATA, Text("0"))]));
    assert_eq!(sandbox.report("gradients void.tif")["dx"], json!({ "min": null, "max": null }));
}

#[test]
fn the_classes_of_a_map_are_not_blended() {
    let classes = Array3::from_shape_fn((8, 8, 1), |(_, x, _)| if x < 4 { 10.0 } else { 90.0 });
    let tags = [(262, Shorts(&[3])), (320, Shorts(&[0; 768])), (NO_DATA, Text("10"))];
    let mut out = written(
        &single("u1", &classes, &[&tags[..2], &NORTH_UP].concat()),
        "rotate in.tif --degrees 30 -o",
    );
    assert!(out.page().1.iter().all(|class| [0.0, 10.0, 90.0].contains(class)));
    assert_eq!(out.numbers(320).len(), 768);
    // Both classes are black, but one is no data.
    assert_eq!(
        Sandbox::with("in", &single("u1", &classes, &tags)).report("boxcount in")["counts"][0],
        32
    );
}

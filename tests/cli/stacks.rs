//! Every page and every band of a file is processed, and keeps its type.

use serde_json::{Value, json};
use warpline::ndarray::{Array3, Array4, ArrayD, Axis, array, s};

use crate::files::{Tiff, encode, npy_of, npy_of_array, raw_npy};
use crate::support::{Sandbox, assert_mentions, gradients_of, noise, refusal_of};
use crate::tagged::Field::{Bytes, Child, Shorts, Text};
use crate::tagged::{DESCRIPTION, PLANAR, Page, Written, pages_of, single, stack, tiff_of};

const HYPERSTACK: &str = "ImageJ=1.54f\nimages=6\nchannels=2\nframes=3\nunit=um\nmin=3.0\n";
const OME: &str = r#"<?xml version="1.0"?><OME xmlns="urn:ome" UUID="urn:uuid:1"><Image><Pixels
    DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="5" SizeZ="2" SizeC="1" SizeT="3"
    BigEndian="true" PhysicalSizeX="0.5" PhysicalSizeY="2" PhysicalSizeYUnit="nm"><TiffData><UUID
    FileName="in.tif">urn:uuid:1</UUID></TiffData></Pixels></Image></OME>"#;
const REDUCED: (u16, crate::tagged::Field<'_>) = (254, Shorts(&[1]));

fn with_filter(name: &str, file: &[u8]) -> Sandbox {
    let sandbox = Sandbox::with(name, file);
    sandbox.write("f.npy", &npy_of("<f4", "(2, 3)", &[1.0, -2.0, 0.0, 4.0, 1.0, 3.0]));
    sandbox
}

/// What the command makes of each page and band, given alone.
fn one_by_one(command: &str, code: &str, pages: &Array4<f64>) -> Vec<Array3<f64>> {
    let sandbox = with_filter("in", b"");
    let page_of = |page: warpline::ndarray::ArrayView3<'_, f64>| {
        let bands = Vec::from_iter(page.axis_iter(Axis(2)).map(|band| {
            sandbox.write("in", &npy_of_array(&format!("<{code}"), &band));
            sandbox.report(&command.replace("OUT", "out.npy"));
            sandbox.load("out.npy").1
        }));
        warpline::ndarray::stack(Axis(2), &Vec::from_iter(bands.iter().map(|it| it.view())))
            .unwrap()
    };
    pages.outer_iter().map(page_of).collect()
}

fn images_in(file: Vec<u8>) -> Vec<Array3<f64>> {
    Written::new(file).pages().into_iter().map(|(_, image)| image).collect()
}

#[test]
fn each_page_and_band_has_the_result_that_it_has_alone() {
    for (shape, tags) in [([3, 5, 7, 1], &[][..]), ([2, 5, 7, 5], &[]), ([1, 5, 7, 5], &[PLANAR])] {
        let pages = pages_of(shape) - 50.0;
        for command in [
            "median in -o OUT",
            "rotate in --degrees 30 --expand --nearest -o OUT",
            "convolve in f.npy --mode full -o OUT",
            "gradients in --dy OUT",
        ] {
            let sandbox = with_filter("in", &stack("i2", &pages, tags));
            let report = sandbox.report(&command.replace("OUT", "out.tif"));
            assert_eq!(report["pages"].as_u64().unwrap_or(1), shape[0] as u64);
            assert_eq!(images_in(sandbox.read("out.tif")), one_by_one(command, "i2", &pages));
        }
    }
}

#[test]
fn a_stack_keeps_its_axes_even_in_place() {
    let pages = pages_of([6, 5, 7, 1]);
    let shaped = r#"{"shape": [3, 2, 5, 7], "note": "kept"}"#;
    for (description, kept) in [(HYPERSTACK, HYPERSTACK), (OME, r#"SizeT="3""#), (shaped, shaped)] {
        let sandbox =
            Sandbox::with("in.tif", &stack("u2", &pages, &[(DESCRIPTION, Text(description))]));
        sandbox.report("rotate in.tif --degrees 180 -o in.tif");
        let mut written = Written::new(sandbox.read("in.tif"));
        assert_mentions(&written.text(DESCRIPTION), &[kept]);
        // ImageJ reads the first directory only, and expects the other pages to follow its own.
        let start = written.numbers(273)[0] as usize;
        let turned = pages.slice(s![.., ..;-1, ..;-1, ..]);
        assert_eq!(sandbox.read("in.tif")[start..], encode("<u2", turned.iter().copied()));
        assert_eq!(written.pages().len(), 6);
        assert_eq!(sandbox.load_picture("in.tif").1, turned.to_shape(vec![3, 2, 5, 7]).unwrap());
    }
}

#[test]
fn descriptions_follow_the_size_type_and_channels_of_the_result() {
    let described = |text: &str, channels, command: &str| {
        let tags = [(DESCRIPTION, Text(text)), (262, Shorts(&[channels as u16 / 3 + 1]))];
        let page = |_| Page { code: "u2", image: Array3::zeros((5, 7, channels)), tags: &tags };
        let sandbox = with_filter("in.tif", &tiff_of(&Vec::from_iter((0..6).map(page))));
        sandbox.report(&format!("{command} out.tif"));
        Written::new(sandbox.read("out.tif")).text(DESCRIPTION)
    };
    let full = described(OME, 1, "convolve in.tif f.npy --mode full -o");
    assert_mentions(&full, &[r#"Type="float" SizeX="9" SizeY="6""#, r#"BigEndian="false""#]);
    assert!(!full.contains("in.tif") && full.contains(r#"PhysicalSizeX="0.5""#));
    let unnamed = OME.replace(r#" UUID="urn:uuid:1""#, "");
    assert!(!described(&unnamed, 1, "median in.tif -o").contains("in.tif"));
    let quarter = described(OME, 1, "rotate in.tif --degrees -90 -o");
    assert_mentions(&quarter, &[r#"PhysicalSizeY="0.5" PhysicalSizeX="2" PhysicalSizeXUnit="nm""#]);
    assert!(!described(OME, 1, "rotate in.tif --degrees 10 -o").contains("PhysicalSize"));
    let colour = OME.replace(r#"SizeC="1""#, r#"SizeC="3""#);
    assert_mentions(&described(&colour, 3, "gradients in.tif --dx"), &[r#"SizeC="1""#]);

    let shaped =
        described(r#"{"shape": [6, 5, 7, 3], "axes": "TYXS"}"#, 3, "gradients in.tif --dx");
    assert_eq!(shaped, r#"{"shape":[6,5,9],"axes":"TYX"}"#);
    assert_eq!(
        described(HYPERSTACK, 1, "gradients in.tif --dx"),
        HYPERSTACK.replace("min=3.0\n", "")
    );
}

#[test]
fn one_directory_may_stand_for_all_the_pages() {
    let pages = pages_of([6, 5, 7, 1]);
    let tall = pages.to_shape((30, 7, 1)).unwrap().to_owned();
    let truncated = r#"{"shape": [6, 5, 7], "truncated": true}"#;
    for mark in
        [(DESCRIPTION, Text(HYPERSTACK)), (DESCRIPTION, Text(truncated)), (33_629, Shorts(&[0; 6]))]
    {
        let file = single("u2", &tall, &[mark, (257, Shorts(&[5])), (279, Shorts(&[70]))]);
        let sandbox = Sandbox::with("in.tif", &file);
        sandbox.report("median in.tif --size 1 -o out.tif");
        assert!(sandbox.load_picture("out.tif").1.iter().eq(&pages));

        // The command's own files end with their pages, as ImageJ's do.
        let out = sandbox.read("out.tif");
        assert_mentions(&refusal_of(&out[..out.len() - 1]), &["truncated"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_header_that_promises_millions_of_pages_is_refused_under_a_cap() {
    let honest = "ImageJ=1.54f\nimages=0000000002\n";
    let tags = [(DESCRIPTION, Text(honest)), (257, Shorts(&[1]))];
    let sandbox = Sandbox::with("in.tif", &single("u1", &Array3::zeros((2, 9, 1)), &tags));
    sandbox.report("median in.tif -o in.tif");
    let mut file = sandbox.read("in.tif");
    let count = file.windows(10).position(|it| it == b"0000000002").unwrap();
    file[count] = b'9';
    sandbox.write("in.tif", &file);
    let mut command = sandbox.command_after("ulimit -d 400000", "median in.tif -o in.tif");
    assert_mentions(&sandbox.failure(1, &mut command), &["2 of 9000000002 pages"]);

    // Every directory points at the first page's samples.
    let side = Shorts(&[40]);
    let shared = [(256, side), (257, side), (273, Shorts(&[8])), (279, Shorts(&[1600]))];
    let page = |side| Page { code: "u1", image: Array3::zeros((side, side, 1)), tags: &shared };
    let file = tiff_of(&Vec::from_iter([40, 1, 1, 1].map(page)));
    assert_mentions(&refusal_of(&file), &["too few"]);
}

#[test]
fn a_page_that_was_saved_alone_with_its_stacks_description_is_read() {
    let image = pages_of([1, 5, 7, 1]).remove_axis(Axis(0));
    let sandbox =
        Sandbox::with("in.tif", &single("u1", &image, &[(DESCRIPTION, Text(HYPERSTACK))]));
    assert_mentions(&sandbox.run("median in.tif --size 1 -o out.tif").stderr, &["6 pages", "one"]);
    assert_eq!(sandbox.load_picture("out.tif").1, image.remove_axis(Axis(2)).into_dyn());
}

#[test]
fn previews_and_overviews_are_not_pages() {
    let image = pages_of([1, 6, 8, 1]).remove_axis(Axis(0));
    let full = |tags| Page { code: "u2", image: image.clone(), tags };
    let small = |tags| Page { code: "u1", image: Array3::zeros((3, 4, 1)), tags };
    let (child, unmarked) = (full(&[]), small(&[]));
    for file in [
        tiff_of(&[full(&[]), small(&[REDUCED]), small(&[(255, Shorts(&[2]))])]),
        tiff_of(&[small(&[REDUCED]), full(&[])]),
        tiff_of(&[Page { tags: &[REDUCED, (330, Child(&child))], ..small(&[]) }]),
        tiff_of(&[Page { tags: &[(330, Child(&unmarked))], ..full(&[]) }]),
        tiff_of(&[full(&[REDUCED])]),
    ] {
        let sandbox = Sandbox::with("in.tif", &file);
        assert_eq!(sandbox.run("median in.tif --size 1 -o in.tif").stderr, "");
        assert_eq!(Written::new(sandbox.read("in.tif")).pages(), [("u2".into(), image.clone())]);
    }
}

#[test]
fn a_stack_of_overviews_alone_keeps_every_page() {
    let pages = pages_of([3, 6, 8, 1]);
    let page = |image: warpline::ndarray::ArrayView3<'_, f64>| Page {
        code: "u2",
        image: image.to_owned(),
        tags: &[REDUCED],
    };
    let sandbox = Sandbox::with("in.tif", &tiff_of(&Vec::from_iter(pages.outer_iter().map(page))));
    sandbox.report("median in.tif --size 1 -o in.tif");
    assert!(images_in(sandbox.read("in.tif")).iter().flatten().eq(&pages));
}

#[test]
fn a_second_description_is_not_lost_silently() {
    let tags = [(269, Text("my notes")), (DESCRIPTION, Text(r#"{"shape": [2, 2]}"#))];
    let mut file = single("u1", &Array3::zeros((2, 2, 1)), &tags);
    let entry = [269_u16, 2].map(u16::to_ne_bytes).concat();
    let at = file.windows(4).position(|it| it == entry).unwrap();
    file[at..at + 2].copy_from_slice(&DESCRIPTION.to_ne_bytes());
    let sandbox = Sandbox::with("in.tif", &file);
    sandbox.assert_refuses("median in.tif -o in.tif", &["second description", "another file"]);
    assert_mentions(&sandbox.run("median in.tif -o out.tif").stderr, &["second description"]);
}

#[test]
fn pages_may_differ_in_a_tiff_and_no_other_format_takes_a_stack() {
    let pages = [("u1", 3), ("f4", 4), ("f4", 4), ("u1", 3)].map(|(code, side)| Page {
        code,
        image: pages_of([1, side, 5, 1]).remove_axis(Axis(0)),
        tags: &[],
    });
    let sandbox = Sandbox::with("in.tif", &tiff_of(&pages));
    sandbox.report("median in.tif --size 1 -o out.tif");
    let want = pages.map(|page| (page.code.to_owned(), page.image));
    assert_eq!(Written::new(sandbox.read("out.tif")).pages(), want);

    sandbox.assert_refuses("median in.tif -o out.npy", &["out.npy", "differ"]);
    for command in ["median in.tif -o", "gradients in.tif --dx"] {
        sandbox.assert_refuses(&format!("{command} out.png"), &["out.png", "4 pages"]);
    }
    sandbox.assert_refuses("boxcount in.tif --plot plot.svg", &["plot.svg", "several pages"]);
    sandbox.write("bands.tif", &single("u1", &Array3::zeros((2, 2, 4)), &[(338, Shorts(&[0; 3]))]));
    sandbox.assert_refuses("median bands.tif -o out.png", &["out.png", "4 bands"]);
}

#[test]
fn a_npy_is_a_stack_by_its_shape_or_by_a_flag() {
    for (shape, flag, pages, width) in [
        (&[3, 4, 5][..], "", 3, 5),
        (&[3, 5, 4], "", 0, 5),
        (&[3, 5, 4], "--last-axis width", 3, 4),
        (&[3, 4, 5], "--last-axis channels", 0, 4),
        (&[2, 4, 5, 3], "", 2, 5),
        (&[2, 3, 4, 5], "--last-axis width", 6, 5),
        (&[2, 3, 4, 5, 2], "--last-axis bands", 6, 5),
    ] {
        let array = ArrayD::from_shape_fn(shape, |at| (7 * at[0] + 3 * at[1] + at[2]) as f64);
        let sides = format!("{shape:?}").replace('[', "(").replace(']', ")");
        let header = format!("{{'descr': '<u2', 'fortran_order': True, 'shape': {sides}}}");
        let fortran = raw_npy(1, &header, &encode("<u2", array.t().iter().copied()));
        for file in [npy_of_array("<u2", &array), fortran] {
            let sandbox = Sandbox::with("in.npy", &file);
            let report = sandbox.report(&format!("median in.npy --size 1 {flag} -o out.tif"));
            assert_eq!(
                (report["pages"].as_u64().unwrap_or(0), &report["width"]),
                (pages, &json!(width))
            );
            assert_eq!(sandbox.load_picture("out.tif"), ("u2".into(), array.clone()));
        }
    }
}

#[test]
fn gradients_and_boxes_are_reported_for_each_page_and_band() {
    let pages = pages_of([3, 40, 30, 5]) - 50.0;
    let sandbox = Sandbox::with("in.tif", &stack("i2", &pages, &[]));
    let (mut ranges, mut counts) = (Vec::new(), Vec::new());
    for (page, channel) in warpline::ndarray::indices((3, 5)) {
        let band = pages.slice(s![page, .., .., channel]).to_owned();
        let [dx, dy] = gradients_of(&band).map(|it| {
            let all = it.iter().map(|&value| value as i64);
            json!({ "min": all.clone().min(), "max": all.max() })
        });
        ranges.push(json!({ "page": page, "channel": channel, "dx": dx, "dy": dy }));
        counts.push(band.iter().filter(|&&level| level < -7.0).count());
    }
    let whole = sandbox.report("gradients in.tif --dx whole.npy --dy whole.tif");
    assert_eq!((&whole["planes"], &whole["pages"]), (&Value::from(ranges), &json!(3)));
    assert_eq!(sandbox.report("gradients in.tif")["planes"], whole["planes"]);
    assert_eq!(sandbox.run("gradients in.tif").stdout.lines().count(), 16);

    let banded = sandbox.report("gradients in.tif --dx dx.npy --dy dy.tif --memory-limit 20KiB");
    assert!(banded["planes"] == whole["planes"] && banded["bands"].as_u64() > Some(6));
    assert!(sandbox.read("dx.npy") == sandbox.read("whole.npy"));
    assert!(sandbox.read("dy.tif") == sandbox.read("whole.tif"));

    let boxes = sandbox.report("boxcount in.tif --threshold -7");
    assert!(boxes["planes"].as_array().unwrap().iter().map(|it| &it["counts"][0]).eq(&counts));
}

#[test]
fn the_shades_of_a_stack_share_one_scale_in_parts_of_any_size() {
    let mut pages = pages_of([5, 200, 50, 1]);
    pages[[3, 0, 0, 0]] = 254.0;
    let sandbox = Sandbox::with("in.tif", &stack("u1", &pages, &[]));
    sandbox.report("gradients in.tif --dx whole.tif");
    let shades = images_in(sandbox.read("whole.tif"));
    assert_eq!(shades[1][[0, 0, 0]], 128.0 - (pages[[1, 0, 0, 0]] / 2.0).round());
    for limit in ["300KiB", "64KiB"] {
        let report =
            sandbox.report(&format!("gradients in.tif --dx dx.tif --memory-limit {limit}"));
        assert!(
            report["bands"].as_u64() > Some(2)
                && sandbox.read("dx.tif") == sandbox.read("whole.tif")
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_stack_larger_than_the_memory_at_hand_goes_through_in_parts() {
    let sandbox = Sandbox::with("in.npy", &crate::files::npy("<f8", "(64, 512, 512)", &[]));
    let setup = "truncate -s +128M in.npy; ulimit -d 120000; export RAYON_NUM_THREADS=2";
    for command in ["convolve in.npy one.npy -o out.tif", "gradients in.npy"] {
        sandbox.write("one.npy", &npy_of("<f4", "(1, 1)", &[1.0]));
        let run = crate::support::Run::of(&mut sandbox.command_after(setup, command));
        assert_eq!(run.status, Some(0), "{command}: {}", run.stderr);
        assert_mentions(&run.stdout, &["64 pages of 512x512"]);
    }
}

#[test]
fn the_type_of_a_result_follows_from_the_type_of_the_input() {
    let image = array![[[3.0], [90.0], [4.0]]];
    for (code, convolved, difference) in [
        ("i1", "f4", "i4"),
        ("i2", "f4", "i4"),
        ("u4", "f8", "f8"),
        ("i4", "f8", "f8"),
        ("i8", "f8", "f8"),
        ("f2", "f4", "f4"),
        ("f8", "f8", "f8"),
    ] {
        let sandbox = with_filter("in.tif", &single(code, &image, &[]));
        let page = |command: &str| {
            sandbox.report(&format!("{command} out.tif"));
            Written::new(sandbox.read("out.tif")).page()
        };
        assert_eq!(page("median in.tif -o"), (code.into(), array![[[3.0], [4.0], [4.0]]]));
        let turned = page("rotate in.tif --degrees 180 -o");
        assert_eq!(turned, (code.into(), array![[[4.0], [90.0], [3.0]]]));
        assert_eq!(page("convolve in.tif f.npy -o").0, convolved);
        assert_eq!(page("gradients in.tif --dx").0, difference);
    }
    let sandbox = Sandbox::with("in.npy", &npy_of("<i2", "(1, 2)", &[-5.0, 300.0]));
    sandbox.assert_refuses("median in.npy -o out.png", &["out.png", "1 samples", "0 to 65535"]);
}

#[test]
fn bands_beside_colours_keep_their_meaning() {
    let image = pages_of([1, 3, 4, 5]).remove_axis(Axis(0));
    let tags = [(262, Shorts(&[2])), (338, Shorts(&[0, 2])), PLANAR];
    let sandbox = Sandbox::with("in.tif", &single("u1", &image, &tags));
    sandbox.report("median in.tif --size 1 -o in.tif");
    let mut written = Written::new(sandbox.read("in.tif"));
    assert_eq!([262, 338, 284].map(|tag| written.numbers(tag)), [&[2.0][..], &[0.0, 2.0], &[2.0]]);
    assert_eq!(written.page().1, image);
}

#[test]
fn measurements_are_not_inverted_or_looked_up() {
    let image = array![[[2.0], [40.0]]];
    let (imagej, ramp) =
        ((DESCRIPTION, Text("ImageJ=1.54f\n")), Vec::from_iter((0..768).map(|it| it * 85)));
    let (inverted, palette) = ((262, Shorts(&[0])), (262, Shorts(&[3])));
    for (code, tags, shown) in [
        ("f4", &[inverted][..], &[2.0, 40.0][..]),
        ("u1", &[inverted, imagej], &[253.0, 215.0]),
        ("u1", &[palette, imagej, (320, Shorts(&ramp))], &[0.0, 85.0, 170.0, 13.0, 98.0, 183.0]),
    ] {
        let sandbox = Sandbox::with("in.tif", &single(code, &image, tags));
        let kept = [262, 320].map(|tag| Written::new(sandbox.read("in.tif")).numbers(tag));
        sandbox.report("median in.tif --size 1 -o in.tif");
        let mut written = Written::new(sandbox.read("in.tif"));
        assert_eq!(([262, 320].map(|tag| written.numbers(tag)), &written.page().1), (kept, &image));
        sandbox.report("median in.tif --size 1 -o out.png");
        assert!(sandbox.load_picture("out.png").1.iter().eq(shown));
    }
}

#[test]
fn a_threshold_follows_the_depth() {
    let file = Tiff { bits: 10, photometric: 1, ..Tiff::default() };
    let image = noise((4, 4, 1), 1023);
    let report = Sandbox::with("in.tif", &file.encode(&image)).report("boxcount in.tif");
    assert_eq!(report["counts"][0], image.iter().filter(|&&level| level < 512).count());
}

#[test]
fn imagejs_labels_take_the_byte_order_of_the_output() {
    // A header of one label and one range, the label "AB", and the range 2.0.
    let data = [b"IJIJlabl\0\0\0\x01rang\0\0\0\x01\0A\0B", &2_f64.to_be_bytes()[..]].concat();
    let words = Vec::from_iter(data.as_chunks().0.iter().map(|&it| u16::from_be_bytes(it)));
    let tags = [(50_838, &[20, 4, 8][..]), (50_839, &words)];
    let mut file = Tiff { bits: 8, photometric: 1, tags: &tags, ..Tiff::default() }
        .encode(&noise((2, 2, 1), 9));
    // The last entry becomes one of 32 bytes.
    let entry = file.len() - 16;
    file[entry + 2..entry + 8].copy_from_slice(&[0, 1, 0, 0, 0, 32]);
    let want = [b"JIJIlbal\x01\0\0\0gnar\x01\0\0\0A\0B\0", &2_f64.to_le_bytes()[..]].concat();
    let little = single(
        "u1",
        &Array3::zeros((2, 2, 1)),
        &[(50_838, Shorts(tags[0].1)), (50_839, Bytes(&want))],
    );
    for file in [file, little] {
        let sandbox = Sandbox::with("in.tif", &file);
        sandbox.report("median in.tif -o in.tif");
        assert!(
            Written::new(sandbox.read("in.tif"))
                .numbers(50_839)
                .iter()
                .map(|&it| it as u8)
                .eq(want.clone())
        );
    }
}

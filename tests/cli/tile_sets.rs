//! The forms of a tile set, in JSON and in XML.

use std::collections::BTreeSet;
use std::fs;

use warpline::ndarray::{Array2, Array3, ArrayD, Axis, array, s};

use crate::files::png;
use crate::support::{Sandbox, assert_mentions, noise};

pub const PIPES: &str = r#"<set>
<tiles><tile name="pipe" symmetry="I" weight="2"/><tile name="blank"/></tiles>
<neighbors><neighbor left="pipe" right="pipe"/><neighbor left="pipe 1" right="pipe 1"/>
<neighbor left="pipe 1" right="blank"/><neighbor left="blank" right="blank"/></neighbors>
</set>"#;

#[track_caller]
fn maps_of(file: &[u8]) -> ArrayD<f64> {
    Sandbox::with("set", file).result("wfc set --size 7x6 --count 8").1
}

#[track_caller]
fn assert_refused(file: &str, words: &[&str]) {
    let sandbox = Sandbox::with("bad.set", file.as_bytes());
    sandbox.assert_refuses("wfc bad.set --size 2x2 -o out.npy", &[&["bad.set"], words].concat());
}

#[test]
fn untidy_json_gives_the_same_maps() {
    let clean =
        br#"{"tiles":[{"edges":[0,1,0,0],"weight":3},{"edges":[1,0,0,0]},{"edges":[0,0,0,0]}]}"#;
    let untidy = b"\xEF\xBB\xBF\r\n{\"about\": \"caf\xE9\",\t\"tiles\": [\r\n\
        {\"edges\": [\"0\", 1.0, 0, 0], \"weight\": \"3e0\", \"name\": 7},\r\n\
        {\"edges\": [\"1\", 0, 0, \"0\"], \"weight\": null, \"image\": null},\r\n\
        {\"edges\": [0, 0, 0, 0], \"image\": \"absent.png\"}]}\r\n";
    assert_eq!(maps_of(untidy), maps_of(clean));
}

#[test]
fn untidy_xml_gives_the_same_maps() {
    let body = PIPES
        .replace('\n', "\r\n\t")
        .replace('"', "'")
        .replace("pipe 1", " pipe  3 ")
        .replace("blank", "open ground")
        .replace("<set>", "<set size='10' unique='FALSE'>")
        .replace("</set>", "<subsets><subset><tile name='pipe'/></subset></subsets></set>");
    let start = b"\xEF\xBB\xBF\r\n<?xml version='1.0'?><!DOCTYPE set><!-- caf\xE9 -->";
    assert_eq!(maps_of(&[start, body.as_bytes()].concat()), maps_of(PIPES.as_bytes()));
}

#[test]
fn labels_in_latin_1_stay_distinct() {
    let set = |label: &[u8]| {
        let parts: [&[u8]; _] = [
            br#"{"tiles": [{"edges": [""#,
            label,
            "\", \"é\", 0, 0]}, {\"edges\": [\"é\", \"".as_bytes(),
            label,
            b"\", 0, 0]}, {\"edges\": [\"\xE9\", \"\xE9\", 0, 0]}]}",
        ];
        maps_of(&parts.concat())
    };
    assert_eq!(set(b"\xE8"), set(b"other"));
}

#[test]
fn weights_set_the_shares() {
    let maps = maps_of(br#"{"tiles":[{"edges":[0,0,0,0],"weight":9},{"edges":[0,0,0,0]}]}"#);
    assert!((0.04..0.16).contains(&maps.mean().unwrap()));
}

#[test]
fn a_misspelt_key_is_noted_and_backslashes_are_followed() {
    let set = br#"{"tiles": [{"edges": [0, 0, 0, 0], "wieght": 2, "image": "art\\a.png"}]}"#;
    let sandbox = Sandbox::with("set.json", set);
    fs::create_dir(sandbox.path("art")).unwrap();
    sandbox.write("art/a.png", &png(&array![[[7]]], 8, None, None));
    let run = sandbox.run("wfc set.json --size 2x1 -o out.png");
    assert_mentions(&run.stderr, &["note: set.json", "'wieght'"]);
    assert_eq!(sandbox.load_picture("out.png").1, array![[7.0, 7.0]].into_dyn());
}

/// By mxgmn's numbers: quarter turns anticlockwise, and from 4 on a mirror after them.
fn posed(picture: &Array2<f64>, pose: usize) -> Array2<f64> {
    let turn = |picture: Array2<f64>, _| picture.t().slice(s![..;-1, ..]).to_owned();
    let turned = (0..pose % 4).fold(picture.clone(), turn);
    if pose < 4 { turned } else { turned.slice(s![.., ..;-1]).to_owned() }
}

/// Each class has a 3×3 mark of its symmetry. The maps of two tiles must then be exactly the
/// pictures of the one listed pair, turned and mirrored.
#[test]
fn a_pair_of_any_class_is_allowed_in_all_eight_ways() {
    let levels = |picture: &Array2<f64>| picture.iter().map(|&it| it as u8).collect::<Vec<_>>();
    let other = Array2::from_shape_fn((3, 3), |(y, x)| (10 + 3 * y + x) as f64);
    for (class, cells, poses) in [
        ("X", &[4][..], 1),
        ("I", &[3, 5], 2),
        ("\\", &[0, 8], 2),
        ("T", &[1], 4),
        ("L", &[2], 4),
        ("F", &[1, 2], 8),
    ] {
        let mark = Array2::from_shape_fn((3, 3), |(y, x)| f64::from(cells.contains(&(3 * y + x))));
        let set = format!(
            r#"<set><tiles><tile name="a" symmetry="{class}"/><tile name="b" symmetry="F"/></tiles>
            <neighbors><neighbor left="a 5" right="b 3"/></neighbors></set>"#
        );
        let sandbox = Sandbox::with("Set.xml", set.as_bytes());
        let tiles: Vec<_> = (0..poses).map(|pose| posed(&mark, pose)).collect();
        let tiles = [tiles, (0..8).map(|pose| posed(&other, pose)).collect()].concat();
        let join = |axis, [first, second]: [&Array2<f64>; 2]| {
            warpline::ndarray::concatenate(Axis(axis), &[first.view(), second.view()]).unwrap()
        };
        let pair = join(1, [&posed(&mark, 5), &posed(&other, 3)]);
        for (size, axis, ways) in [("2x1", 1, [0, 2, 4, 6]), ("1x2", 0, [1, 3, 5, 7])] {
            let (_, maps) = sandbox.result(&format!("wfc Set.xml --size {size} --count 200"));
            let maps = maps.as_slice().unwrap().as_chunks().0.iter();
            let found: BTreeSet<_> =
                maps.map(|map| levels(&join(axis, map.map(|it| &tiles[it as usize])))).collect();
            assert_eq!(found, ways.map(|way| levels(&posed(&pair, way))).into(), "{class}");
        }
    }
}

#[test]
fn poses_are_drawn_from_one_picture_or_from_their_own() {
    let neighbours: String =
        (0..64).map(|k| format!("<neighbor left='f {}' right='f {}'/>", k / 8, k % 8)).collect();
    let picture = noise((3, 3, 1), 255);
    let own = |pose: usize| Array3::from_elem((3, 3, 1), pose as u16);
    let plane = |picture: &Array3<u16>| picture.mapv(f64::from).remove_axis(Axis(2));
    for unique in [false, true] {
        let set = format!(
            "<set unique='{unique}'><tiles><tile name='f' symmetry='F'/></tiles>
            <neighbors>{neighbours}</neighbors></set>"
        );
        let sandbox = Sandbox::with("Set.xml", set.as_bytes());
        fs::create_dir(sandbox.path("Set")).unwrap();
        sandbox.write("Set/f.png", &png(&picture, 8, None, None));
        for pose in 0..8 {
            sandbox.write(format!("Set/f {pose}.png"), &png(&own(pose), 8, None, None));
        }
        sandbox.report("wfc Set.xml --size 80x1 -o out.png");
        let (_, map) = sandbox.load_picture("out.png");
        let (_, grid) = sandbox.result("wfc Set.xml --size 80x1");
        let poses: Vec<_> = grid.iter().map(|&pose| pose as usize).collect();
        assert_eq!(BTreeSet::from_iter(&poses).len(), 8);
        for (found, pose) in map.axis_chunks_iter(Axis(1), 3).zip(poses) {
            let want = if unique { plane(&own(pose)) } else { posed(&plane(&picture), pose) };
            assert_eq!(found, want.into_dyn());
        }

        sandbox.write("Set/f.png", &png(&noise((2, 3, 1), 9), 8, None, None));
        fs::remove_file(sandbox.path("Set/f 6.png")).unwrap();
        let fault = if unique { "f 6.png" } else { "square" };
        sandbox.assert_refuses("wfc Set.xml --size 2x2 -o out.png", &["tile 'f'", fault]);
    }
}

#[test]
fn bad_json_names_its_fault() {
    assert_refused("", &["empty"]);
    assert_refused("tiles: []", &["neither JSON nor XML"]);
    assert_refused("\n\n{\"tiles\": [", &["line 3"]);
    assert_refused("[]", &["\"tiles\""]);
    assert_refused(r#"{"tiles": []}"#, &["0 tiles"]);
    for (fields, fault) in [
        (r#""weight": 1"#, "edges"),
        (r#""edges": [0, 0, 0]"#, "3 edges"),
        (r#""edges": [0, 0, 0, 0, 0, 0]"#, "tile 0 has 4"),
        (r#""edges": [0, 0, 0, [1]]"#, "'[1]'"),
        (r#""edges": [0, 0, 0, 0], "weight": 0"#, "weight '0'"),
        (r#""edges": [0, 0, 0, 0], "weight": "heavy""#, "weight 'heavy'"),
        (r#""edges": [0, 0, 0, 0], "image": 3"#, "image"),
    ] {
        let set = format!(r#"{{"tiles": [{{"edges": [0, 0, 0, 0]}}, {{"name": "t", {fields}}}]}}"#);
        assert_refused(&set, &["tile 1 ('t')", fault]);
    }
}

#[test]
fn bad_xml_names_its_fault() {
    for (good, bad, words) in [
        ("</set>", "", &["XML"][..]),
        (r#"right="blank""#, r#"right="lava 1""#, &["unknown tile", "lava"]),
        ("pipe 1", "pipe 8", &["pipe 8", "0 to 7"]),
        (r#"weight="2""#, r#"weight="-0.5""#, &["'pipe'", "-0.5"]),
        (r#"weight="2""#, r#"weight="NaN""#, &["'pipe'", "NaN"]),
        (r#""I""#, r#""Q""#, &["'pipe'", "'Q'"]),
        (r#"name="blank""#, r#"name="pipe""#, &["'pipe'", "another tile"]),
        (r#"name="blank""#, "", &["line 2", "no name"]),
        ("neighbors", "neighbours", &["<neighbors>"]),
        ("<set>", r#"<set unique="maybe">"#, &["maybe"]),
    ] {
        assert_refused(&PIPES.replace(good, bad), words);
    }
    assert_refused(&"<set>".repeat(200_000), &["XML"]);
}

#[test]
fn a_label_that_fits_nothing_is_noted_once() {
    let set = r#"{"tiles": [{"edges": ["sea", "sea", 0, 0]},
        {"name": "bay", "edges": ["sea", "Sea", 0, 0]}, {"edges": ["sea", "Sea", 0, 0]}]}"#;
    for (set, notes) in [(set.to_owned(), 1), (set.replace("Sea", "sea"), 0)] {
        let run = Sandbox::with("in.json", set.as_bytes()).run("wfc in.json --size 4x4 -o out.npy");
        assert_eq!((run.status, run.stderr.lines().count()), (Some(0), notes));
        assert_mentions(&run.stderr, &["note: in.json", "'bay'", "'Sea' at +x"][..3 * notes]);
    }
}

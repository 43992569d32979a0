//! Twisting OBJ files.

use std::fmt::Write;

use warpline::ndarray::arr2;

use crate::files::npy_of;
use crate::support::{Sandbox, assert_close, assert_mentions};
use crate::twist::{turned, twisted};

pub const MESH: &str = "\
# a mesh
mtllib paint.mtl
v 1.0 1.50 0.0 0.5 0.25 1 # red
v 0.5 -2 1
v 7.00 0 9.00
vt 0.25 0.75
vn 0 0 2
vn 0.6 0 0.8
g side
f 1/1/2 2/1/2 3/1/2
v 2 3 -1
vn 1 0 0
f -1//-1 -2//-2 -4//-1
l 1 2
";

fn twist(file: &[u8], angle: f64) -> Vec<u8> {
    let sandbox = Sandbox::with("in.obj", file);
    sandbox.report(&format!("twist in.obj -o in.obj --angle {angle}"));
    sandbox.read("in.obj")
}

fn twist_text(text: &str, angle: f64) -> String {
    String::from_utf8(twist(text.as_bytes(), angle)).unwrap()
}

#[derive(Default)]
struct Mesh {
    positions: Vec<[f64; 3]>,
    normals: Vec<[f64; 3]>,
    /// The vertex and the normal of each corner of a face.
    corners: Vec<(usize, [f64; 3])>,
}

/// Reads plain text in one pass, so anything used before it is defined is a panic.
fn read(text: &str) -> Mesh {
    let resolve = |index: &str, seen: usize| match index.parse::<isize>().unwrap() {
        back @ ..0 => seen - back.unsigned_abs(),
        forward => forward.unsigned_abs() - 1,
    };
    let mut mesh = Mesh::default();
    for line in text.replace("\\\n", " ").lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let vector = || [1, 2, 3].map(|at| words[at].parse().unwrap());
        match words[..] {
            ["v", ..] => mesh.positions.push(vector()),
            ["vn", ..] => mesh.normals.push(vector()),
            ["f", ref corners @ ..] => mesh.corners.extend(corners.iter().map(|corner| {
                let indices: Vec<_> = corner.split('/').collect();
                let normal = mesh.normals[resolve(indices[2], mesh.normals.len())];
                (resolve(indices[0], mesh.positions.len()), normal)
            })),
            _ => {}
        }
    }
    mesh
}

#[track_caller]
fn assert_twisted(before: &str, after: &str, rate: impl Fn(usize) -> f64) {
    let (old, new) = (read(before), read(after));
    let want: Vec<_> =
        old.positions.iter().enumerate().map(|(at, &point)| twisted(point, rate(at))).collect();
    assert_close(&arr2(&new.positions), &arr2(&want), 1e-12);

    let (vertices, normals): (Vec<_>, Vec<_>) = new.corners.into_iter().unzip();
    assert!(vertices.iter().eq(old.corners.iter().map(|(vertex, _)| vertex)));
    let turn = |&(at, normal): &(usize, _)| turned(normal, old.positions[at], rate(at));
    let want: Vec<_> = old.corners.iter().map(turn).collect();
    assert_close(&arr2(&normals), &arr2(&want), 1e-12);
}

#[test]
fn shared_normals_are_split_and_faces_follow() {
    let after = twist_text(MESH, 0.7);
    assert_twisted(MESH, &after, |_| 0.7);
    // The unused one, the second at three vertices and the third at two.
    assert_eq!(read(&after).normals.len(), 6);
    assert_mentions(&after, &["\nvn 0 0 2\n", "\nf -1//-", " -2//-", " -4//-"]);
}

#[test]
fn all_else_keeps_its_text() {
    let after = twist_text(MESH, 0.7);
    let others = |text: &str| -> Vec<String> {
        let changes = |line: &str| ["v ", "vn ", "f "].iter().any(|key| line.starts_with(key));
        text.lines().filter(|line| !changes(line)).map(Into::into).collect()
    };
    assert_eq!(others(&after), others(MESH));
    assert_mentions(&after, &[" 1.50 ", " 0.5 0.25 1 # red\n", "\nv 7.00 0 9.00\n", "\nf 1/1/"]);
}

#[test]
fn normals_with_one_result_stay_shared() {
    let cap = "v 1 2 0\nv 0 2 1\nv -1 2 0\nvn 0.0 1.0 0.0\nf 1//1 2//1 3//1\n";
    assert!(twist_text(cap, 0.7).ends_with("\nvn 0.0 1.0 0.0\nf 1//1 2//1 3//1\n"));
}

#[test]
fn no_twist_changes_no_byte() {
    let file = b"\xEF\xBB\xBF# caf\xE9\r\n v\t+1.  1e0\\\r\n -0.000\rvn 0 0 1.00\nf 01//01 1// -1/";
    assert_eq!(twist(file, 0.0), file);
}

#[test]
fn the_way_a_file_was_saved_survives() {
    let clean = twist_text(MESH, 0.7);
    let forms: [fn(&str) -> String; _] = [
        |text| format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
        |text| text.replace('\n', "\r"),
        |text| text.replace("\nv ", "\n\tv\t ").trim_end().into(),
        |text| text.replace("\nv ", "\nv\\ \n").replace("\nf ", "\nf \\\r\n"),
        |text| text.replace("# red", "# in C:\\meshes\\"),
        |text| text.replace("\nv ", "\n\u{FEFF}v "),
        |text| text.replace("g side", "g side \\\nv"),
    ];
    for form in forms {
        assert_eq!(twist_text(&form(MESH), 0.7), form(&clean));
    }
}

#[test]
fn a_face_may_come_before_what_it_uses() {
    let (face, rest) = ("f 1//1 2//1 2//1\n", "v 1 1 0\nv 1 2 0\nvn 1 0 0\n");
    let after = twist_text(&format!("{face}{rest}"), 0.7);
    let (new_face, new_rest) = after.split_once('\n').unwrap();
    assert_twisted(&format!("{rest}{face}"), &format!("{new_rest}{new_face}"), |_| 0.7);
}

#[test]
fn weights_reach_the_normals() {
    let weights = [0.5, 0.0, -1.0, 2.0];
    let sandbox = Sandbox::with("in.obj", MESH.as_bytes());
    sandbox.write("w.npy", &npy_of("<f4", "(4,)", &weights));
    sandbox.report("twist in.obj -o out.obj --angle 0.7 --weights w.npy");
    assert_twisted(MESH, str::from_utf8(&sandbox.read("out.obj")).unwrap(), |at| 0.7 * weights[at]);
}

#[test]
fn a_file_of_many_parts_is_one_mesh() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = String::new();
    for count in 1..=30_000 {
        let [x, y, z] = [(); 3].map(|()| random.f64());
        let [a, b, c, d] = [(); 4].map(|()| random.u32(1..=count));
        writeln!(text, "v {x} \\\n{y} \\\n{z}\nvn {z} {x} 1\nf {a}//-{b} \\\n-{c}//{d} -1//-1")
            .unwrap();
    }
    assert_twisted(&text, &twist_text(&text, 2.0), |_| 2.0);

    let broken = format!("{text}v 1 2\n{text}v 3\n");
    Sandbox::with("in.obj", broken.as_bytes())
        .assert_refuses("twist in.obj -o in.obj --angle 1", &["line 180001:"]);
}

#[test]
fn normals_without_faces_are_left_with_a_note() {
    let sandbox = Sandbox::with("in.obj", b"vn 1 0 0\nv 1 1 1\n");
    let run = sandbox.run("twist in.obj -o out.obj --angle 1");
    assert_mentions(&run.stderr, &["note: in.obj", "normals"]);
    assert!(sandbox.read("out.obj").starts_with(b"vn 1 0 0\n"));
}

#[test]
fn an_empty_scene_is_copied() {
    let file = b"# nothing was selected\nmtllib scene.mtl\n";
    assert_eq!(twist(file, 1.0), file);
}

#[test]
fn errors_name_the_line_and_the_value() {
    for (line, cause) in [
        ("v 1 2", "three numbers"),
        ("vn 1 2 # 3", "three numbers"),
        ("v 1,5 2 3", "'1,5'"),
        ("v1 2 3", "'v1'"),
        ("f 1 1 2", "vertex index '2'"),
        ("f 1 1 0", "vertex index '0'"),
        ("f -2 1 1", "vertex index '-2'"),
        ("f 1//1 1//4294967297", "normal index '4294967297'"),
        ("l 1//-2", "normal index '-2'"),
    ] {
        let sandbox = Sandbox::with("bad.obj", format!("v 0 0 0\r\nvn 0 0 1\r\n{line}").as_bytes());
        sandbox.assert_refuses("twist bad.obj -o bad.obj --angle 1", &["bad.obj: line 3", cause]);
    }
}

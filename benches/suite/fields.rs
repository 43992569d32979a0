//! Programs from other fields, which have no target. benches/peers/fields.py defines each.

use anyhow::Result;
use ndarray::{Array1, Axis, Ix1, Ix2, Ix3, s};
use warpline::{Border, DeviceArray, Expr, eval_all};

use crate::steps::{Field, Lazy, bilinear, expect_near, noise, probes, wrapped};
use crate::support::{Bench, Clock, random};

type Volume = DeviceArray<f32, Ix3>;

/// The share of each component in each point, and its total share.
fn mixture(points: &Field, means: &Field, precisions: &Field) -> warpline::Result<[Volume; 2]> {
    let d = points.lazy().insert_axis(Axis(1)) - means;
    let score = (0.5 * precisions.lazy().ln() - 0.5 * &d * &d * precisions).sum_along(Axis(2));
    let e = (&score - score.max_along(Axis(1))).exp();
    let shares = &e / e.sum_along(Axis(1));
    eval_all([shares.clone(), shares.sum_along(Axis(0))])
}

fn bilateral(image: &Volume) -> warpline::Result<Volume> {
    let (x, mut weights, mut sum) = (image.lazy(), Vec::new(), Vec::new());
    for (down, right) in (-2..=2_isize).flat_map(|down| (-2..=2).map(move |right| (down, right))) {
        let other = x.shift(Axis(0), down, Border::Wrap).shift(Axis(1), right, Border::Wrap);
        let d = &other - &x;
        let weight = (-10.0 * (&d * &d).sum_along(Axis(2))
            - (down * down + right * right) as f32 / 8.0)
            .exp();
        sum.push(&weight * other);
        weights.push(weight);
    }
    let [sum, weights] = [sum, weights]
        .map(|terms| terms.into_iter().reduce(|sum, it| sum + it).expect("there are 25"));
    (sum / weights).eval()
}

fn advection([dye, down, right]: &[Field; 3]) -> warpline::Result<Field> {
    let [y, x] = [(0, down), (1, right)].map(|(axis, speed)| {
        Expr::index(dye.device(), dye.dim(), Axis(axis)).cast::<f32>() - 4.0 * speed.lazy()
    });
    bilinear(dye, [&y, &x]).eval()
}

fn lennard_jones(places: &Field, neighbours: &DeviceArray<i32, Ix2>) -> warpline::Result<Volume> {
    let (count, each) = neighbours.dim();
    let others =
        places.lazy().take(Axis(0), &neighbours.lazy().reshape(count * each), Border::Nearest);
    let d: Lazy<'_, Ix3> = places.lazy().insert_axis(Axis(1)) - others.reshape((count, each, 3));
    let inverse = 1.0 / ((&d * &d).sum_along(Axis(2)) + 0.5);
    let sixth = &inverse * &inverse * &inverse;
    (d * (&sixth * (48.0 * &sixth - 24.0) * inverse)).sum_along(Axis(1)).eval()
}

/// The loss of each row, and its gradient.
fn cross_entropy(logits: &Field, labels: &DeviceArray<i64, Ix1>) -> warpline::Result<[Field; 2]> {
    let (x, (rows, classes), label) =
        (logits.lazy(), logits.dim(), labels.lazy().insert_axis(Axis(1)));
    let shifted = &x - x.max_along(Axis(1));
    let log_shares = &shifted - shifted.exp().sum_along(Axis(1)).ln();
    let is_right = Expr::index(logits.device(), classes, Axis(0)).equal(&label).cast::<f32>();
    let loss =
        -log_shares.at([Expr::index(logits.device(), (rows, 1), Axis(0)), label], Border::Nearest);
    eval_all([loss, log_shares.exp() - is_right])
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("fields", "mixture"), 0, Clock::InARow, |device| {
        let (([host], [points]), (parts, [means, precisions])) =
            (noise(device, (1 << 20, 8))?, noise(device, (32, 8))?);
        let precisions = (precisions + 1.0)?;
        let density = |k: usize| {
            let (d, precision) = (
                (&host.row(9) - &parts[0].row(k)).mapv(f64::from),
                parts[1].row(k).mapv(|it| f64::from(it + 1.0)),
            );
            (precision.sqrt() * (-0.5 * &d * &d * &precision).exp()).product()
        };
        let [shares, totals] = mixture(&points, &means, &precisions)?;
        expect_near(
            shares.slice(s![9, 5, 0])?.sum()?,
            density(5) / (0..32).map(density).sum::<f64>(),
            1e-6,
        )?;
        expect_near(totals.sum()?, (1 << 20).into(), 1e-5)?;
        Ok(Box::new(move || Ok(mixture(&points, &means, &precisions).map(drop)?)))
    })?;

    bench.measure(("fields", "bilateral"), 0, Clock::InARow, |device| {
        let ([host], [image]) = noise(device, (2160, 3840, 3))?;
        let (got, planes) = (
            bilateral(&image)?.to_host()?,
            [0, 1, 2].map(|at| host.index_axis(Axis(2), at).to_owned()),
        );
        for at in probes((2160, 3840)) {
            let terms = (0..25).map(|k| {
                let by = [k / 5 - 2, k % 5 - 2];
                let distance: f64 =
                    planes.iter().map(|it| (wrapped(it, at, by) - f64::from(it[at])).powi(2)).sum();
                let weight =
                    (-10.0 * distance - (by[0] * by[0] + by[1] * by[1]) as f64 / 8.0).exp();
                (weight * wrapped(&planes[1], at, by), weight)
            });
            let (sum, weights) = terms.fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            expect_near(got[[at.0, at.1, 1]], sum / weights, 1e-5)?;
        }
        Ok(Box::new(move || Ok(bilateral(&image).map(drop)?)))
    })?;

    bench.measure(("fields", "advection"), 0, Clock::InARow, |device| {
        let ([dye, down, right], fields) = noise(device, (4096, 4096))?;
        let got = advection(&fields)?.to_host()?;
        for at in probes(dye.dim()) {
            let [y, x] = [(at.0, &down), (at.1, &right)]
                .map(|(at_, speed)| f64::from(at_ as f32 - 4.0 * speed[at]));
            let corner = |k: isize| {
                let [row, column] = [y.floor() + (k / 2) as f64, x.floor() + (k % 2) as f64];
                wrapped(&dye, (0, 0), [row as isize, column as isize])
                    * (1.0 - (y - row).abs())
                    * (1.0 - (x - column).abs())
            };
            expect_near(got[at], (0..4).map(corner).sum(), 1e-5)?;
        }
        Ok(Box::new(move || Ok(advection(&fields).map(drop)?)))
    })?;

    bench.measure(("fields", "lennard_jones"), 0, Clock::InARow, |device| {
        let ([host], [places]) = noise(device, (1 << 20, 3))?;
        let mut near = random((1 << 20, 48), |random| random.i32(-500..500));
        near.indexed_iter_mut()
            .for_each(|((atom, _), it)| *it = (*it + atom as i32).rem_euclid(1 << 20));
        let neighbours = device.upload(&near)?;
        let force = |&other: &i32| {
            let d = (&host.row(7) - &host.row(other as usize)).mapv(f64::from);
            let inverse = 1.0 / (d.dot(&d) + 0.5);
            d[2] * inverse.powi(4) * (48.0 * inverse.powi(3) - 24.0)
        };
        expect_near(
            lennard_jones(&places, &neighbours)?.slice(s![7, 0, 2])?.sum()?,
            near.row(7).iter().map(force).sum(),
            1e-4,
        )?;
        Ok(Box::new(move || Ok(lennard_jones(&places, &neighbours).map(drop)?)))
    })?;

    bench.measure(("fields", "gram"), 0, Clock::InARow, |device| {
        let ([host], [x]) = noise(device, (1 << 23, 8))?;
        let [first, last] = [0, 7].map(|column| host.column(column).mapv(f64::from));
        expect_near(x.t().matmul(&x)?.to_host()?[[0, 7]], first.dot(&last), 1e-5)?;
        Ok(Box::new(move || Ok(x.t().matmul(&x).map(drop)?)))
    })?;

    bench.measure(("fields", "cross_entropy"), 0, Clock::InARow, |device| {
        let (([host], [logits]), classes) = (
            noise(device, (8192, 32_000))?,
            random(8192, |random| random.i64(..32_000).rem_euclid(32_000)),
        );
        let (labels, row): (_, Array1<f64>) =
            (device.upload(&classes)?, host.row(3).mapv(f64::from));
        let ([loss, gradient], share) =
            (cross_entropy(&logits, &labels)?, row[classes[3] as usize].exp() / row.exp().sum());
        expect_near(loss.slice(s![3, 0])?.sum()?, -share.ln(), 1e-5)?;
        expect_near(gradient.slice(s![3, classes[3] as usize])?.sum()?, share - 1.0, 1e-6)?;
        Ok(Box::new(move || Ok(cross_entropy(&logits, &labels).map(drop)?)))
    })
}

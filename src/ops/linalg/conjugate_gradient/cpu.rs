use super::{End, Iteration};
use crate::{Float, Result};

pub(super) fn iterate<T: Float>(
    Iteration { matrix, weights, x, r, p, q }: &mut Iteration<'_, T>,
    [mut rz, goal]: [f64; 2],
    limit: usize,
) -> Result<(End, usize)> {
    for done in 0..limit {
        matrix.matmul_into(p, q)?;
        let curvature = p.dot(q)?.to_f64();
        if !(curvature > 0.0 && curvature.is_finite()) {
            return Ok((End::NotPositive, done));
        }
        let alpha = T::nearest(rz / curvature);
        x.scaled_add(alpha, &*p)?;
        r.scaled_add(-alpha, &*q)?;
        let (rr, before) = (r.dot(r)?.to_f64(), rz);
        if rr <= goal {
            return Ok((End::SmallEnough, done + 1));
        }
        let z = match weights {
            Some(weights) => r.mul_into(&*weights, q).map(|()| &*q)?,
            None => &*r,
        };
        rz = if weights.is_some() { r.dot(z)?.to_f64() } else { rr };
        p.update(|p| p * T::nearest(rz / before) + z)?;
    }
    Ok((End::Limit, limit))
}

//! Filling in missing samples.

/// Fills each NaN linearly between its neighbours, and at the ends with the nearest value.
/// Values that are all NaN stay so.
pub(super) fn interpolate(values: &mut [f64]) {
    let mut previous: Option<usize> = None;
    for next in 0..values.len() {
        let right = values[next];
        if right.is_nan() {
            continue;
        }
        match previous {
            None => values[..next].fill(right),
            Some(start) if next > start + 1 => {
                let left = values[start];
                // Half the rise, taken twice, cannot overflow.
                let half_step = (right / 2.0 - left / 2.0) / (next - start) as f64;
                for (offset, value) in values[start..next].iter_mut().enumerate() {
                    let half_rise = half_step * offset as f64;
                    *value = match left + 2.0 * half_rise {
                        filled if filled.is_finite() => filled,
                        _ => left + half_rise + half_rise,
                    };
                }
            }
            Some(_) => {}
        }
        previous = Some(next);
    }
    if let Some(last) = previous {
        let value = values[last];
        values[last..].fill(value);
    }
}

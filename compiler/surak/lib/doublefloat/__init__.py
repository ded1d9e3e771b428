"""Numbers of about 48 bits, each the sum of two f32, for the devices that have no f64."""

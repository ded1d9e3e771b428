"""Constants of the maths library. Written by scripts/fit_mathlib.py: change that, not this.

Beside each polynomial is the largest relative error that it leaves in its function.
"""

from surak.lang.functions import func
from surak.lang.scalars import f32, f64, i32, i64, u32, u64
from surak.mathlib.precision import Format, Polynomial, Precision

# log(1 + f) = f + f**2 * P(f)
LOG_F32 = Polynomial(  # 2**-25.0
    -0.49999991059303284,
    0.3333394527435303,
    -0.25001776218414307,
    0.19962242245674133,
    -0.16570323705673218,
    0.1491631716489792,
    -0.14307589828968048,
    0.08738746494054794,
)

# log(m) = 2 * s + s**3 * P(s**2), where s = (m - 1) / (m + 1)
LOG_F64 = Polynomial(  # 2**-59.5
    0.6666666666666734,
    0.3999999999941709,
    0.2857142874187845,
    0.22222198623402725,
    0.18183561798946862,
    0.15314113455083742,
    0.14795335428339434,
)


@func
def _two_over_pi_u32(index: i32) -> u32:
    match index:
        case 1:
            return 0xA2F9836E
        case 2:
            return 0x4E441529
        case 3:
            return 0xFC2757D1
        case 4:
            return 0xF534DDC0
        case 5:
            return 0xDB629599
        case 6:
            return 0x3C439041
        case 7:
            return 0xFE5163AB
    return 0


SINGLE = Precision(
    format=Format(f32, u32, i32, 32, 23),
    ln2=(0.6931471824645996, -1.9046542121259336e-09),
    log2_e=1.4426950216293335,
    exp_range=(-104.0, 89.0),
    exp=Polynomial(  # 2**-28.3
        0.4999999403953552,
        0.1666652113199234,
        0.041668254882097244,
        0.008368661627173424,
        0.0013821454485878348,
    ),
    root_half_bits=0x3F3504F3,
    twelfth=(0.0833333358168602, -2.4835269396561444e-09),
    long_log=Polynomial(  # 2**-36.8
        0.01250004768371582,
        0.0022302409633994102,
        0.00045741989742964506,
    ),
    half_pi=(1.570796251296997, 7.549789415861596e-08, 5.390302529957765e-15),
    two_over_pi=0.6366197466850281,
    two_over_pi_word=_two_over_pi_u32,
    trig_limit=2.0**17,
    sin=Polynomial(  # 2**-27.8
        -0.16666653752326965,
        0.008332106284797192,
        -0.0001950789155671373,
    ),
    cos=Polynomial(  # 2**-32.8
        -0.5,
        0.04166664555668831,
        -0.0013887302484363317,
        2.443097582727205e-05,
    ),
)


@func
def _two_over_pi_u64(index: i32) -> u64:
    match index:
        case 1:
            return 0xA2F9836E4E441529
        case 2:
            return 0xFC2757D1F534DDC0
        case 3:
            return 0xDB6295993C439041
        case 4:
            return 0xFE5163ABDEBBC561
        case 5:
            return 0xB7246E3A424DD2E0
        case 6:
            return 0x06492EEA09D1921C
        case 7:
            return 0xFE1DEB1CB129A73E
        case 8:
            return 0xE88235F52EBB4484
        case 9:
            return 0xE99C7026B45F7E41
        case 10:
            return 0x3991D639835339F4
        case 11:
            return 0x9C845F8BBDF9283B
        case 12:
            return 0x1FF897FFDE05980F
        case 13:
            return 0xEF2F118B5A0A6D1F
        case 14:
            return 0x6D367ECF27CB09B7
        case 15:
            return 0x4F463F669E5FEA2D
        case 16:
            return 0x7527BAC7EBE5F17B
        case 17:
            return 0x3D0739F78A5292EA
        case 18:
            return 0x6BFB5FB11F8D5D08
        case 19:
            return 0x56033046FC7B6BAB
    return 0


DOUBLE = Precision(
    format=Format(f64, u64, i64, 64, 52),
    ln2=(0.6931471805599453, 2.3190468138462996e-17),
    log2_e=1.4426950408889634,
    exp_range=(-746.0, 710.0),
    exp=Polynomial(  # 2**-57.9
        0.5000000000000011,
        0.16666666666666466,
        0.04166666666652879,
        0.008333333333470172,
        0.0013888888943707578,
        0.0001984126954638611,
        2.4801493158921613e-05,
        2.7557558301632677e-06,
        2.763020066743364e-07,
        2.5007291163609258e-08,
    ),
    root_half_bits=0x3FE6A09E667F3BCC,
    twelfth=(0.08333333333333333, 4.625929269271485e-18),
    long_log=Polynomial(  # 2**-66.3
        0.012500000000000703,
        0.00223214285703924,
        0.0004340277835829459,
        8.877824418002246e-05,
        1.8782660502599277e-05,
        4.045672550692159e-06,
        1.0067708720895458e-06,
    ),
    half_pi=(1.5707963267948966, 6.123233995736765e-17, 1.0828566739219139e-32),
    two_over_pi=0.6366197723675814,
    two_over_pi_word=_two_over_pi_u64,
    trig_limit=2.0**30,
    sin=Polynomial(  # 2**-57.9
        -0.1666666666666663,
        0.008333333333321842,
        -0.00019841269829361488,
        2.7557313540127154e-06,
        -2.505073474238817e-08,
        1.5895460268216524e-10,
    ),
    cos=Polynomial(  # 2**-63.9
        -0.5,
        0.041666666666666595,
        -0.0013888888888873342,
        2.48015872890021e-05,
        -2.755731421704993e-07,
        2.0875705398079146e-09,
        -1.1358749367569838e-11,
    ),
)

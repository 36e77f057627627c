"""The topics and messages of a recording, and their form in Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lobula.footage.clip import Setup

VERSION = 1
METADATA = "lobula"
SETUP_TOPIC = "/lobula/setup"
IMAGE_TOPIC = "/lobula/image"
PREVIEW_TOPIC = "/lobula/preview"  # a binned frame, when the model leaves the board no RAM for a whole one
PREVIEWED_SIZE = 320, 240
RESULT_TOPICS = "/lobula/result/"  # then the model's name, since each model has its own fields

_NEXT = "=" * 80

SETUP_TYPE = "lobula_msgs/msg/Setup"
SETUP_FIELDS = """\
string model
uint32 model_hash
string[] parameter_names
float64[] parameter_values
string[] setting_names
float64[] setting_values
"""

IMAGE_TYPE = "sensor_msgs/msg/Image"
IMAGE_FIELDS = f"""\
std_msgs/Header header
uint32 height
uint32 width
string encoding
uint8 is_bigendian
uint32 step
uint8[] data
{_NEXT}
MSG: std_msgs/Header
builtin_interfaces/Time stamp
string frame_id
{_NEXT}
MSG: builtin_interfaces/Time
int32 sec
uint32 nanosec
"""

# What precedes the model's own outputs in a result.
STEP_FIELDS = {
    "device_frame": "uint32",
    "device_time_s": "float64",
    "interval_us": "uint32",
    "cycles": "uint32",
    "restarted": "bool",
    "camera_state": "string",
}


@dataclass(frozen=True)
class Step:
    """One result of the detector."""

    device_frame: int
    device_time_s: float
    interval_us: int
    cycles: int
    restarted: bool
    camera_state: str
    setup: Setup
    values: Mapping[str, Any]


def result_definition(model: str, values: Mapping[str, Any]) -> tuple[str, str, str]:
    """The topic, type and fields of a model's results. A float64 holds any fixed-point output exactly."""
    words = "".join(character if character.isalnum() else " " for character in model).split()
    fields = STEP_FIELDS | {
        name: "bool" if isinstance(value, bool) else "float64[]" if isinstance(value, list) else "float64"
        for name, value in values.items()
    }
    return (
        RESULT_TOPICS + "_".join(words),
        f"lobula_msgs/msg/{''.join(map(str.capitalize, words))}Result",
        "".join(f"{kind} {name}\n" for name, kind in fields.items()),
    )

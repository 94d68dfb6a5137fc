"""Settings of the console."""

from pydantic import Field

from sorter.core.settings.base import Name, Section


class ConsoleSettings(Section):
    enabled: bool = True
    port: int = Field(8080, ge=0, le=65535)  # 0 takes any free port
    address: Name = "0.0.0.0"  # used once a password is set; until then only loopback
    host_names: tuple[Name, ...] = ()  # by which it is reached, besides the machine's own

"""The three tasks of Li and Srikumar (2019), each a network and a file of rules."""

__all__: list[str] = []

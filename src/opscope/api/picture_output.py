"""What the results that have a picture have in common."""

from abc import ABC, abstractmethod
from functools import cached_property

from opscope.api.output import Output, Writers
from opscope.scene.picture import Picture, arrange
from opscope.scene.scene import Scene
from opscope.support.phases import phase
from opscope.writers.pictures import dot, mermaid, pdf, png, svg

PICTURE_WRITERS: Writers = {
    "html": lambda output: output._page(),
    "svg": lambda output: svg.lines(output._picture),
    "png": lambda output: png.write(output._picture),
    "pdf": lambda output: pdf.write(output._picture),
    "dot": lambda output: dot.write(output._scene),
    "mmd": lambda output: mermaid.write(output._scene),
}


class PictureOutput(Output, ABC):
    """A result with a picture, which is laid out when first needed and only once."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/html": self._framed_page("svg"), "image/svg+xml": self.text("svg")}

    @abstractmethod
    def _compose(self) -> Scene: ...

    @abstractmethod
    def _page(self) -> str: ...

    @cached_property
    def _scene(self) -> Scene:
        return self._compose()

    @cached_property
    def _picture(self) -> Picture:
        return self._arrange()

    def _arrange(self) -> Picture:
        scene = self._scene
        with phase("laying out"):
            return arrange(scene, self._options.engine)

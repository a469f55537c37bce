# Every public name, once. `__init__.py` reads this list, and `load` constructs only these classes.

from . import datasets as datasets
from . import plot as plot
from ._anomalies.detector import FieldDetector as FieldDetector
from ._fields.functions import encode as encode
from ._fields.functions import gadf as gadf
from ._fields.functions import gasf as gasf
from ._fields.functions import mtf as mtf
from ._fields.functions import recurrence_plot as recurrence_plot
from ._fields.inverse import invert_gasf as invert_gasf
from ._fields.saliency import to_time as to_time
from ._fields.summaries import paa as paa
from ._fields.summaries import transition_matrix as transition_matrix
from ._fields.transformers import FieldEncoder as FieldEncoder
from ._fields.transformers import GramianAngularField as GramianAngularField
from ._fields.transformers import JointRecurrencePlot as JointRecurrencePlot
from ._fields.transformers import MarkovTransitionField as MarkovTransitionField
from ._fields.transformers import RecurrencePlot as RecurrencePlot
from ._gaps.imputation import impute as impute
from ._io.dataset import FieldDataset as FieldDataset
from ._io.export import export as export
from ._io.saving import load as load
from ._io.saving import save as save
from ._models.classifier import FieldClassifier as FieldClassifier
from ._models.features import FieldFeatures as FieldFeatures
from ._models.novelty import NoveltyWarning as NoveltyWarning
from ._models.regressor import FieldRegressor as FieldRegressor
from ._paper.classifier import TiledCNNClassifier as TiledCNNClassifier
from ._paper.network import TiledCNN as TiledCNN
from ._paper.trajectories import HilbertEncoder as HilbertEncoder
from ._paper.trajectories import TrajectoryClassifier as TrajectoryClassifier
from ._signals.images import encode_windows as encode_windows
from ._signals.images import iter_windows as iter_windows
from ._signals.stream import Stream as Stream
from ._signals.windows import windows as windows

# isort: split
# A model's `stream` method returns these. Without "as" they are not public, but they can be saved.
from ._anomalies.detector_stream import DetectorStream  # noqa: F401
from ._signals.model_stream import ModelStream  # noqa: F401

__version__: str

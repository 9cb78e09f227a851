"""The motif classes of a new catalog."""

DEFAULT_MOTIF_WEIGHT = 1.0
MAX_MOTIF_WEIGHT = 1000
# Key, English name, Chinese name, colour, and weight in the priority list. All but the first three
# are the 18 classes of the DKR-YOLO paper.
MOTIF_CLASSES = [
    ("face", "Face", "面部", "#ff4fd8", 10.0),
    ("halo", "Halo", "头光", "#ff9e40", 2.0),
    ("figure", "Figure", "人物", "#76ff03", 5.0),
    ("horse", "Horse", "马", "#d7a86e", 3.0),
    ("deer", "Deer", "鹿", "#ffcc80", 3.0),
    ("cattle", "Cattle", "牛", "#bcaaa4", 3.0),
    ("bird", "Bird", "鸟", "#80d8ff", 3.0),
    ("konghou", "Konghou (harp)", "箜篌", "#ea80fc", 3.0),
    ("pipa", "Pipa (lute)", "琵琶", "#ff80ab", 3.0),
    ("pavilion", "Pavilion", "亭阁", "#ff8a80", 2.0),
    ("pagoda", "Pagoda", "塔", "#b388ff", 2.0),
    ("baldachin", "Baldachin", "华盖", "#18ffff", 2.0),
    ("caisson", "Caisson ceiling", "藻井", "#8c9eff", 2.0),
    ("niche_lintel", "Niche lintel", "龛楣", "#a7ffeb", 2.0),
    ("boat", "Boat", "船", "#82b1ff", 2.0),
    ("monk_staff", "Monk's staff", "锡杖", "#ffe57f", 2.0),
    ("fan", "Fan", "扇", "#f8bbd0", 2.0),
    ("tree", "Tree", "树", "#69f0ae", 1.0),
    ("cloud", "Cloud", "云纹", "#eceff1", 1.0),
    ("flame", "Flame", "火焰纹", "#ff6e40", 1.0),
    ("honeysuckle", "Honeysuckle", "忍冬纹", "#ccff90", 1.0),
]

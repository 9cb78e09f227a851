"""The errors of the portable package, with their messages.

This code runs in two processes, and neither the engine's gettext catalogs nor the plugin's Qt
translator is available in both. Each message is therefore defined here in both languages.
"""

from __future__ import annotations

# code: (English template, Chinese template)
MESSAGE_TEMPLATES = {
    "catalog_not_found": (
        "Catalog {path} does not exist. Check the path.",
        "档案 {path} 不存在。请检查路径。",
    ),
    "not_a_catalog": (
        "{path} is not a Mural Survey catalog. Select an existing catalog or a new file.",
        "{path} 不是 Mural Survey 的洞窟档案。请选择已有的档案或新文件。",
    ),
    "unsupported_catalog_format": (
        "{path} has catalog format {version}, and this version of Mural Survey reads format "
        "{supported_version}. Update Mural Survey.",
        "{path} 的档案格式为 {version}，而当前版本的 Mural Survey 读取格式 {supported_version}。"
        "请更新 Mural Survey。",
    ),
    "not_a_geopackage": (
        "{path} is not a GeoPackage. Select an existing catalog or a new file.",
        "{path} 不是 GeoPackage 文件。请选择已有的档案或新文件。",
    ),
    "catalog_corrupt": (
        "Catalog {path} is truncated or corrupt. Restore it from a backup.",
        "档案 {path} 不完整或已损坏。请从备份恢复。",
    ),
    "catalog_locked": (
        "Catalog {path} is locked by another program. Save or stop that program, then retry.",
        "档案 {path} 已被其他程序锁定。请先在该程序中保存或将其停止，然后重试。",
    ),
    "catalog_disk_full": (
        "Catalog {path} cannot be written because the disk is full. Free some disk space.",
        "磁盘已满，无法写入档案 {path}。请释放磁盘空间。",
    ),
    "catalog_read_only": (
        "Catalog {path} is read-only. Copy it to a writable directory.",
        "档案 {path} 为只读。请将其复制到可写入的文件夹。",
    ),
    "catalog_open_failed": (
        "Catalog {path} cannot be opened. Check the permissions of the file and its directory.",
        "无法打开档案 {path}。请检查该文件及其所在文件夹的权限。",
    ),
    "catalog_database_error": (
        "SQLite reported an error for catalog {path}: {reason}.",
        "SQLite 在访问档案 {path} 时报错：{reason}。",
    ),
    "wall_name_empty": ("The wall name is empty. Enter a name.", "壁面名称为空。请输入名称。"),
    "wall_name_in_use": (
        "The cave already has a wall named '{wall}'. Choose another name.",
        "该洞窟已有名为“{wall}”的壁面。请改用其他名称。",
    ),
    "wall_not_in_catalog": (
        "The cave has no wall '{wall}'. Its walls are: {walls}.",
        "该洞窟没有壁面“{wall}”。现有壁面：{walls}。",
    ),
    "survey_not_in_catalog": (
        "Wall '{wall}' has no survey dated {survey}.",
        "壁面“{wall}”没有日期为 {survey} 的调查。",
    ),
    "class_name_missing": (
        "Each class needs an English or a Chinese name.",
        "每个病害类型都需要英文或中文名称。",
    ),
    "class_name_duplicate": (
        "Two classes are named '{name}'. Rename one of them.",
        "有两个病害类型都名为“{name}”。请重命名其中一个。",
    ),
    "class_required_by_model": (
        "'{name_en}' is a class of the model and cannot be removed.",
        "“{name_zh}”是模型的类型，不能删除。",
    ),
    "class_in_use": (
        "Class '{name_en}' is in use. Assign another class to its findings and marks first.",
        "病害类型“{name_zh}”正在使用。请先将其病害和标记改为其他类型。",
    ),
}


class CatalogError(Exception):
    """A catalog that cannot be used, or an edit that is rejected.

    Attributes:
        code: A key of `MESSAGE_TEMPLATES`.
        parameters: The values of the message's placeholders.
    """

    def __init__(self, code: str, **parameters: object) -> None:
        super().__init__(code)
        self.code, self.parameters = code, parameters

    def __str__(self) -> str:
        return self.render("en")

    def render(self, language: str) -> str:
        """Return the message in Chinese if `language` is "zh", and in English otherwise."""
        english, chinese = MESSAGE_TEMPLATES[self.code]
        return (chinese if language == "zh" else english).format(**self.parameters)

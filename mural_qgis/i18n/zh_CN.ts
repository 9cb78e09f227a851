<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE TS>
<TS version="2.1" language="zh_CN">
<context>
<name>MuralSurvey</name>
<message><source>New cave</source>
<translation>新建洞窟</translation></message>
<message><source>Creates a cave's catalog, with no walls. No existing file is replaced.</source>
<translation>新建尚无壁面的洞窟档案。不会覆盖已有文件。</translation></message>
<message><source>Add a wall</source>
<translation>添加壁面</translation></message>
<message><source>Adds a mosaic to a cave, as a new wall or as a wall's new survey, without running detection. The mosaic is never moved or modified.</source>
<translation>将影像加入洞窟，作为新壁面或某一壁面的新一次调查，不进行检测。影像保留在原处，且不会被改写。</translation></message>
<message><source>Replace the mosaic of that wall and date</source>
<translation>替换该壁面在该日期的影像</translation></message>
<message><source>Wall</source>
<translation>壁面</translation></message>
<message><source>Survey</source>
<translation>调查日期</translation></message>
<message><source>Set a wall's scale</source>
<translation>设定壁面比例</translation></message>
<message><source>Sets or corrects a wall's scale, from one of: two points and their measured distance, a pixel size, or the unit of the mosaic's coordinates. The findings are transformed and measured again, with no new detection.</source>
<translation>用以下任一方式设定或校正壁面比例：两点及其实测距离、像素尺寸，或影像坐标的单位。病害随之移动并重新量算，无需重新检测。</translation></message>
<message><source>First point</source>
<translation>第一点</translation></message>
<message><source>Second point</source>
<translation>第二点</translation></message>
<message><source>Their measured distance, as in 1.25m</source>
<translation>两点的实测距离，如 1.25m</translation></message>
<message><source>The point {} is missing. Set both points and their distance.</source>
<translation>缺少点 {}。请给出两个点及其距离。</translation></message>
<message><source>Pack cave</source>
<translation>打包洞窟</translation></message>
<message><source>Copies a cave into a new or empty directory, with its mosaics, photos and model. The copy still opens after that directory is moved.</source>
<translation>将洞窟连同影像、照片和模型复制到新文件夹或空文件夹。该文件夹移到任何位置，副本都能打开。</translation></message>
<message><source>Directory</source>
<translation>文件夹</translation></message>
<message><source>Find missing mosaics</source>
<translation>查找丢失的影像</translation></message>
<message><source>Searches a directory, by default the catalog's, for a cave's missing mosaics. A mosaic is identified by its content, so it may have been renamed.</source>
<translation>在文件夹（默认为档案所在的文件夹）中查找洞窟丢失的影像。影像按内容识别，改名后也能找到。</translation></message>
<message><source>Number of mosaics found</source>
<translation>找到的影像数</translation></message>
<message><source>Delete superseded proposals</source>
<translation>删除已被取代的候选</translation></message>
<message><source>Deletes the proposals that later runs did not find again. No total changes.</source>
<translation>删除后续检测未再发现的候选。各项总量不变。</translation></message>
<message><source>Number of findings</source>
<translation>病害数量</translation></message>
<message><source>Measure edited findings</source>
<translation>量算已编辑的病害</translation></message>
<message><source>Computes the areas, boxes and centrelines of findings that were edited.</source>
<translation>为已编辑的病害补算面积、外接框和中心线。</translation></message>
<message><source>Quantities of every survey</source>
<translation>各次调查的病害量</translation></message>
<message><source>Lists the quantities of each survey, complete or not, and then the cave's.</source>
<translation>列出每次调查（无论是否完成）的病害量，以及全窟的病害量。</translation></message>
<message><source>Quantities</source>
<translation>病害量</translation></message>
<message><source>Create the demo caves</source>
<translation>生成演示洞窟</translation></message>
<message><source>Generates a synthetic cave for each of three sites, and surveys them. They are for practice, and are not photographs of the sites.</source>
<translation>为三处遗址各绘制一个合成洞窟并完成调查。它们仅供练习，并非遗址的照片。</translation></message>
<message><source>Detect damage</source>
<translation>检测病害</translation></message>
<message><source>Finds cracks and losses in the mosaic of one wall, and adds them to the cave's catalog as proposals. An existing catalog is added to, never replaced, and what you have accepted, rejected or drawn is kept.

Without a pixel size, the mosaic's own coordinates give the scale. If it has none, the wall is measured in pixels and percent.</source>
<translation>在一个壁面的影像中查找裂隙和脱落，并作为候选加入洞窟档案。已有档案只会增补，不会被覆盖；您确认、否决或绘制的内容都会保留。

未给出像素尺寸时，比例取自影像自身的坐标。若影像没有坐标，则以像素和百分比计量。</translation></message>
<message><source>Show the findings</source>
<translation>显示病害</translation></message>
<message><source>Detect damage on a cave's walls</source>
<translation>检测洞窟各壁面的病害</translation></message>
<message><source>Finds cracks and losses on a cave's existing walls: in the newest survey of each, or in those that you name. What you have accepted, rejected or drawn is kept.</source>
<translation>在洞窟已有的壁面上查找裂隙和脱落：各壁面最近一次调查，或您指定的调查。您确认、否决或绘制的内容都会保留。</translation></message>
<message><source>Wall (by default, all)</source>
<translation>壁面（默认为全部）</translation></message>
<message><source>Try the model on part of a wall</source>
<translation>在壁面局部试用模型</translation></message>
<message><source>Finds cracks and losses within an extent, and writes them to a new file. The catalog and its totals are unchanged.</source>
<translation>在指定范围内查找裂隙和脱落，并写入新文件。档案及其总量保持不变。</translation></message>
<message><source>Extent</source>
<translation>范围</translation></message>
<message><source>Findings</source>
<translation>病害</translation></message>
<message><source>Detect damage on a whole site</source>
<translation>检测整个遗址的病害</translation></message>
<message><source>Surveys every mosaic of a site, into one catalog for each cave. The input is a directory with a subdirectory for each cave, or a CSV file with the columns site, cave, wall, mosaic, date and pixel size. An invalid mosaic does not stop the others, and completed walls are skipped.</source>
<translation>调查遗址的每幅影像，每个洞窟生成一份档案。请提供按洞窟分文件夹的目录，或含 site、cave、wall、mosaic、date 和 pixel size 各列的 CSV 文件。个别影像被拒不影响其余影像，已完成的壁面会被跳过。</translation></message>
<message><source>Directory of caves, or CSV manifest</source>
<translation>洞窟文件夹或 CSV 清单</translation></message>
<message><source>Site (Yungang, Huayan, Mogao or any other)</source>
<translation>遗址（云冈石窟、华严寺、莫高窟或其他）</translation></message>
<message><source>Survey date, as in 2024-05-31 (by default, today)</source>
<translation>调查日期，如 2024-05-31（默认为今天）</translation></message>
<message><source>Minimum confidence</source>
<translation>最低置信度</translation></message>
<message><source>Cave catalog</source>
<translation>洞窟档案</translation></message>
<message><source>Cave (by default, the catalog's name)</source>
<translation>洞窟（默认为档案的名称）</translation></message>
<message><source>Wall, if the cave has several</source>
<translation>壁面（洞窟有多个壁面时填写）</translation></message>
<message><source>Survey date, as in 2024-05-31 (by default, the newest)</source>
<translation>调查日期，如 2024-05-31（默认为最近一次）</translation></message>
<message><source>Pixel size, as in 0.5mm</source>
<translation>像素尺寸，如 0.5mm</translation></message>
<message><source>Unit of coordinates that have no CRS (m, cm, mm)</source>
<translation>没有坐标系的坐标的单位（m、cm、mm）</translation></message>
<message><source>Mosaic</source>
<translation>影像</translation></message>
<message><source>Wall (by default, the mosaic's name)</source>
<translation>壁面（默认为影像的名称）</translation></message>
<message><source>Model file, or 'fast' (by default the cave's own, or else YOLO Mural)</source>
<translation>模型文件或 fast（默认为本窟的模型，否则为 YOLO Mural）</translation></message>
<message><source>Coarsest pixel size for the model: a length as in 0.5mm, 2px or native</source>
<translation>模型使用的最粗像素：长度（如 0.5mm）、2px 或 native</translation></message>
<message><source>Accepted only</source>
<translation>仅已确认</translation></message>
<message><source>Proposed and accepted</source>
<translation>建议及已确认</translation></message>
<message><source>Proposed only</source>
<translation>仅建议</translation></message>
<message><source>Language</source>
<translation>语言</translation></message>
<message><source>Only this wall</source>
<translation>仅此壁面</translation></message>
<message><source>Only the survey of this date</source>
<translation>仅此日期的调查</translation></message>
<message><source>Only surveys from this date or year</source>
<translation>仅此日期或年份起的调查</translation></message>
<message><source>Only surveys up to this date or year</source>
<translation>仅截至此日期或年份的调查</translation></message>
<message><source>Only these classes (comma-separated)</source>
<translation>仅这些类型，以逗号分隔</translation></message>
<message><source>Mural Survey measures with an engine that runs beside QGIS and changes nothing in it. Setting it up downloads about 200 MB, once, and takes about 800 MB of disk. After that, nothing uses the network.</source>
<translation>Mural Survey 的量算由独立于 QGIS 的引擎完成，不会改动 QGIS。安装时需一次性下载约 200 MB，占用约 800 MB 磁盘空间。此后不再使用网络。</translation></message>
<message><source>Set up the engine</source>
<translation>安装引擎</translation></message>
<message><source>Offline bundle</source>
<translation>离线安装包</translation></message>
<message><source>Table</source>
<translation>表格</translation></message>
<message><source>Rows, as JSON</source>
<translation>各行数据（JSON）</translation></message>
<message><source>The table for display, as JSON</source>
<translation>用于显示的表格（JSON）</translation></message>
<message><source>The output file {} must end in .csv.</source>
<translation>输出文件 {} 的扩展名必须为 .csv。</translation></message>
<message><source>Waiting for the engine to save its results…</source>
<translation>正在等待引擎保存结果…</translation></message>
<message><source>{} could not be started: {}</source>
<translation>无法启动 {}：{}</translation></message>
<message><source>The engine is not set up. Use Plugins &gt; Mural Survey &gt; Set up engine.</source>
<translation>引擎尚未安装。请使用“插件 &gt; Mural Survey &gt; 安装引擎”。</translation></message>
<message><source>The engine stopped unexpectedly: {}</source>
<translation>引擎意外停止：{}</translation></message>
<message><source>Preparing Python…</source>
<translation>正在准备 Python…</translation></message>
<message><source>Installing the engine's libraries…</source>
<translation>正在安装引擎所需的库…</translation></message>
<message><source>Testing the engine…</source>
<translation>正在试运行引擎…</translation></message>
<message><source>A Python environment could not be created.</source>
<translation>无法创建 Python 环境。</translation></message>
<message><source>The bundle has no Python for this computer, and QGIS's Python cannot run the engine. Use a bundle that includes Python.</source>
<translation>离线安装包中没有适用于本机的 Python，而 QGIS 自带的 Python 无法运行引擎。请使用包含 Python 的离线安装包。</translation></message>
<message><source>{} is truncated or corrupt. Copy or export it again.</source>
<translation>{} 不完整或已损坏。请重新复制或导出。</translation></message>
<message><source>Downloading Python…</source>
<translation>正在下载 Python…</translation></message>
<message><source>Python could not be downloaded. Check the network, install Python {version} yourself, set {variable} to a mirror, or use a bundle.</source>
<translation>无法下载 Python。请检查网络，或自行安装 Python {version}，或将 {variable} 设为镜像地址，或使用离线安装包。</translation></message>
<message><source>QGIS's own Python was not found. Use a bundle.</source>
<translation>找不到 QGIS 自带的 Python。请使用离线安装包。</translation></message>
<message><source>QGIS's Python cannot run pip. Install pip for it, or use a bundle.</source>
<translation>QGIS 自带的 Python 无法运行 pip。请为其安装 pip，或使用离线安装包。</translation></message>
<message><source>The bundle lacks a library for this computer, or for this version of the plugin.</source>
<translation>离线安装包缺少适用于本机或本插件版本的库。</translation></message>
<message><source>The package index has no build of {requirement} for this computer ({system}). Update the operating system or, if pip uses a mirror, select another one.</source>
<translation>软件包索引中没有适用于本机（{system}）的 {requirement}。请更新操作系统；若 pip 使用镜像源，请改用其他镜像源。</translation></message>
<message><source>The libraries could not be installed. Check the network, the proxy in QGIS's options, and the free space on the disk.</source>
<translation>无法安装所需的库。请检查网络、QGIS 选项中的代理设置和磁盘剩余空间。</translation></message>
<message><source>The engine was installed, but failed its import or start-up check.</source>
<translation>引擎已安装，但未通过导入或启动检查。</translation></message>
<message><source>The engine's libraries cannot be loaded. Install Microsoft's latest Visual C++ Redistributable (x64), and set up the engine again.</source>
<translation>无法加载引擎所需的库。请安装最新版 Microsoft Visual C++ 可再发行程序包（x64），然后重新安装引擎。</translation></message>
<message><source>This copy of the plugin contains no engine. Install the plugin from its zip.</source>
<translation>这份插件不含引擎。请从 ZIP 文件安装插件。</translation></message>
<message><source>{} is not a Mural Survey bundle: it has no 'wheels' directory.</source>
<translation>{} 不是 Mural Survey 的离线安装包：其中没有 wheels 文件夹。</translation></message>
<message><source>The engine's libraries require macOS {} or later on this Mac. Update macOS.</source>
<translation>在这台 Mac 上，引擎所需的库要求 macOS {} 或更高版本。请更新 macOS。</translation></message>
<message><source>Select the wall and the survey date, or type a new wall's name.</source>
<translation>请选择壁面和调查日期，或输入新壁面的名称。</translation></message>
<message><source>Enter a pixel size.</source>
<translation>请输入像素尺寸。</translation></message>
<message><source>Use Set scale.</source>
<translation>请使用“设定比例”。</translation></message>
<message><source>Select that wall, or type a new wall's name.</source>
<translation>请选择该壁面，或输入新壁面的名称。</translation></message>
<message><source>Choose another date.</source>
<translation>请选择其他日期。</translation></message>
<message><source>Enter a pixel size, or set the scale later.</source>
<translation>请输入像素尺寸，或稍后设定比例。</translation></message>
<message><source>Use Find missing mosaics.</source>
<translation>请使用“查找丢失的影像”。</translation></message>
<message><source>Use Add wall.</source>
<translation>请使用“添加壁面”。</translation></message>
<message><source>Use Find motifs.</source>
<translation>请使用“识别图案”。</translation></message>
<message><source>Teach the model a cave</source>
<translation>教模型认识本窟</translation></message>
<message><source>Adapts the damage model to a cave's marks and reviewed findings, and writes the result as a new model. The catalog is not modified.</source>
<translation>根据洞窟的标记和已审核的病害调整病害模型，并将结果写为新模型。洞窟档案保持不变。</translation></message>
<message><source>Model file to start from, or 'fast' (by default, YOLO Mural)</source>
<translation>起始模型文件或 fast（默认为 YOLO Mural）</translation></message>
<message><source>Taught model</source>
<translation>教学后的模型</translation></message>
<message><source>Whether it is better</source>
<translation>是否有改善</translation></message>
<message><source>Errors and area of each class</source>
<translation>各类别的错误率和面积</translation></message>
<message><source>Choose a cave's model</source>
<translation>选择洞窟的模型</translation></message>
<message><source>Copies a model beside the catalog, and makes it the default for this cave. With no model, the default is reset to YOLO Mural.</source>
<translation>在洞窟档案旁保存模型的副本，本窟此后的检测都使用该模型。不指定模型则恢复使用 YOLO Mural。</translation></message>
<message><source>Model file, or 'fast'</source>
<translation>模型文件或 fast</translation></message>
<message><source>Teach</source>
<translation>教学</translation></message>
<message><source>Intact paint</source>
<translation>完好画面</translation></message>
<message><source>Marked areas</source>
<translation>标记区域</translation></message>
<message><source>Marked points</source>
<translation>标记点</translation></message>
<message><source>Marked strokes</source>
<translation>标记笔画</translation></message>
<message><source>Brush</source>
<translation>画笔</translation></message>
<message><source>Keep</source>
<translation>保留</translation></message>
<message><source>Discard</source>
<translation>放弃</translation></message>
<message><source>Use another model…</source>
<translation>使用其他模型…</translation></message>
<message><source>Use YOLO Mural</source>
<translation>使用 YOLO Mural</translation></message>
<message><source>Use the fast model</source>
<translation>使用快速模型</translation></message>
<message><source>Detect on all walls</source>
<translation>检测全部壁面</translation></message>
<message><source>This is</source>
<translation>标记为</translation></message>
<message><source>Mark where the model is wrong, and some regions where it is right. Click for a point, drag for a stroke, or drag round an area. A right click erases a mark.</source>
<translation>请标记模型判断错误的位置，以及一些判断正确的位置。单击为点，拖动为笔画，绕一圈为区域。右键单击可擦除标记。</translation></message>
<message><source>Open a cave and add a wall first.</source>
<translation>请先打开洞窟并添加壁面。</translation></message>
<message><source>This cave's model: {}</source>
<translation>本窟的模型：{}</translation></message>
<message><source>Marks in this cave: {}</source>
<translation>本窟的标记：{}</translation></message>
<message><source>The cave's model has changed. Run detection again to apply it.</source>
<translation>本窟已更换模型。请重新检测，将其用于各壁面。</translation></message>
<message><source>Model</source>
<translation>模型</translation></message>
<message><source>Findings in the cave: {:,}</source>
<translation>本窟的病害数：{:,}</translation></message>
<message><source>Keep or discard the result first.</source>
<translation>请先保留或放弃教学结果。</translation></message>
<message><source>Find motifs</source>
<translation>识别图案</translation></message>
<message><source>Detects faces, halos and figures, and adds their boxes to the cave's catalog as proposals. Accepted, rejected and drawn motifs are kept. With no mosaic, it runs on the cave's existing walls.</source>
<translation>识别面部、头光和人物，并将其外框作为建议写入洞窟档案。已确认、已否决或手绘的图案保持不变。未指定影像时，处理洞窟中已有的壁面。</translation></message>
<message><source>Wall (by default the mosaic's name, or all)</source>
<translation>壁面（默认为影像名称，或全部壁面）</translation></message>
<message><source>Pixel of the finest scale: a length as in 1mm, 2px or native</source>
<translation>最精细尺度的像素：长度（如 1mm）、2px 或 native</translation></message>
<message><source>Motif model</source>
<translation>图案模型</translation></message>
<message><source>Damage by motif</source>
<translation>图案病害统计</translation></message>
<message><source>Lists a cave's motifs by descending priority, each with its lost area, lost percentage and crack length. New weights are stored in the catalog.</source>
<translation>列出洞窟中各图案的脱落面积、脱落比例和裂隙长度，按优先级排序。给出的权重将保存在洞窟档案中。</translation></message>
<message><source>New weights, as in face=12; horse=5</source>
<translation>新权重，如 face=12; horse=5</translation></message>
<message><source>Search motifs</source>
<translation>检索图案</translation></message>
<message><source>Lists every motif of a class in a directory of catalogs, with its wall and position.</source>
<translation>列出文件夹内各洞窟中某一类图案及其壁面和位置。</translation></message>
<message><source>Motif, as in horse</source>
<translation>图案，如“马”</translation></message>
<message><source>Catalog, or directory of catalogs</source>
<translation>洞窟档案，或其所在文件夹</translation></message>
<message><source>Only this site</source>
<translation>仅此遗址</translation></message>
<message><source>Accepted motifs only</source>
<translation>仅已确认的图案</translation></message>
<message><source>Put thumbnails in the rows</source>
<translation>在结果中附缩略图</translation></message>
<message><source>Gallery</source>
<translation>图集</translation></message>
<message><source>Motifs</source>
<translation>图案</translation></message>
<message><source>Find on this wall</source>
<translation>识别本壁面</translation></message>
<message><source>Find on all walls</source>
<translation>识别全部壁面</translation></message>
<message><source>Review</source>
<translation>审核</translation></message>
<message><source>Priorities</source>
<translation>优先级</translation></message>
<message><source>Search motifs…</source>
<translation>检索图案…</translation></message>
<message><source>Proposed motifs left: {:,}</source>
<translation>待审核的图案：{:,}</translation></message>
<message><source>Motif</source>
<translation>图案</translation></message>
<message><source>Priority</source>
<translation>优先级</translation></message>
<message><source>% lost</source>
<translation>脱落 %</translation></message>
<message><source>Status</source>
<translation>状态</translation></message>
<message><source>Lost (m²)</source>
<translation>脱落 (m²)</translation></message>
<message><source>Cracks (m)</source>
<translation>裂隙 (m)</translation></message>
<message><source>Lost (px)</source>
<translation>脱落 (px)</translation></message>
<message><source>Cracks (px)</source>
<translation>裂隙 (px)</translation></message>
<message><source>Weights of motifs</source>
<translation>图案权重</translation></message>
<message><source>Refresh</source>
<translation>刷新</translation></message>
<message><source>Weights…</source>
<translation>权重…</translation></message>
<message><source>Working…</source>
<translation>正在处理…</translation></message>
<message><source>Accept</source>
<translation>确认</translation></message>
<message><source>Reject</source>
<translation>否决</translation></message>
<message><source>Previous</source>
<translation>上一处</translation></message>
<message><source>Next</source>
<translation>下一处</translation></message>
<message><source>Accept as this class</source>
<translation>确认为此类</translation></message>
<message><source>Undo</source>
<translation>撤销</translation></message>
<message><source>Draw a box</source>
<translation>绘制外框</translation></message>
<message><source>Accept the rest</source>
<translation>确认其余</translation></message>
<message><source>Reject the rest</source>
<translation>否决其余</translation></message>
<message><source>Class</source>
<translation>病害类型</translation></message>
<message><source>Decide on all {} proposed motifs of this wall?</source>
<translation>对本壁面全部 {} 个待审核图案执行此操作？</translation></message>
<message><source>Selected: {:,}</source>
<translation>已选择 {:,} 处</translation></message>
<message><source>Press N to start, or select motifs.</source>
<translation>按 N 开始，或选择图案。</translation></message>
<message><source>Unreviewed motifs: {:,}</source>
<translation>待审核的图案：{:,}</translation></message>
<message><source>Any site</source>
<translation>任意遗址</translation></message>
<message><source>Search</source>
<translation>检索</translation></message>
<message><source>Directory of catalogs</source>
<translation>洞窟档案所在文件夹</translation></message>
<message><source>Choose a directory and a motif.</source>
<translation>请选择文件夹和图案。</translation></message>
<message><source>Found: {:,}. Double-click one to see it on its wall.</source>
<translation>找到 {:,} 个。双击可在壁面上查看。</translation></message>
<message><source>Cave</source>
<translation>洞窟</translation></message>
<message><source>Site</source>
<translation>遗址</translation></message>
<message><source>Damage area</source>
<translation>病害面积</translation></message>
<message><source>Totals the proposed and accepted findings of each wall's latest survey, for a catalog or a directory of catalogs. The class 'all' is the union of the others.</source>
<translation>汇总一个洞窟档案或一个文件夹中各壁面最近一次调查的建议及已确认病害。类型“all”是其余各类的并集。</translation></message>
<message><source>Group by</source>
<translation>汇总单位</translation></message>
<message><source>Split by size</source>
<translation>按面积分级</translation></message>
<message><source>Query</source>
<translation>查询</translation></message>
<message><source>Runs one read-only SpatiaLite SELECT on a catalog. Each wall has its own coordinates, so spatial joins and unions are valid only within one wall and survey.</source>
<translation>对洞窟档案执行一条 SpatiaLite SELECT 语句，不作任何改动。各壁面有各自的坐标，连接与合并只能在同一壁面、同一次调查之内进行。</translation></message>
<message><source>Compare surveys</source>
<translation>比较两次调查</translation></message>
<message><source>Registers the mosaics of two surveys of a wall, by default the last two, and stores the damage that is new, has grown, is unchanged or is no longer seen.</source>
<translation>依据影像配准同一壁面的两次调查，并保存新增、扩大、无变化和不再可见的病害。默认比较最近两次调查。</translation></message>
<message><source>Earlier survey</source>
<translation>前期调查</translation></message>
<message><source>Later survey</source>
<translation>后期调查</translation></message>
<message><source>Export</source>
<translation>导出</translation></message>
<message><source>Writes a workbook, CSV, GeoJSON, a DXF of each wall, or an image of the findings on their mosaics. The file extension selects the format.</source>
<translation>导出工作簿、CSV、GeoJSON、各壁面的 DXF，或病害叠加在影像上的图片。格式由文件扩展名决定。</translation></message>
<message><source>File</source>
<translation>文件</translation></message>
<message><source>Replace a file that is not an earlier export</source>
<translation>替换并非先前导出的文件</translation></message>
<message><source>All output files, one per line</source>
<translation>全部文件，每行一个</translation></message>
<message><source>Choose a catalog, or a directory of catalogs</source>
<translation>请选择洞窟档案，或含有多个洞窟的文件夹</translation></message>
<message><source>Cave…</source>
<translation>洞窟…</translation></message>
<message><source>Directory…</source>
<translation>文件夹…</translation></message>
<message><source>Double-click a row to go to its wall.</source>
<translation>双击一行即可转到相应壁面。</translation></message>
<message><source>Run</source>
<translation>运行</translation></message>
<message><source>One SpatiaLite SELECT. Double-click a row with a wall and a uid to see it.</source>
<translation>输入一条 SpatiaLite SELECT 语句。双击含有 wall 和 uid 的行即可转到该处。</translation></message>
<message><source>Stop</source>
<translation>停止</translation></message>
<message><source>Save as CSV…</source>
<translation>另存为 CSV…</translation></message>
<message><source>A query reads one cave. Choose its catalog above.</source>
<translation>查询只读取一个洞窟。请在上方选择其档案。</translation></message>
<message><source>Change</source>
<translation>变化</translation></message>
<message><source>Change sheet…</source>
<translation>变化图…</translation></message>
<message><source>Change since {}</source>
<translation>自 {} 以来的变化</translation></message>
<message><source>Filters</source>
<translation>筛选</translation></message>
<message><source>{} exists already. Replace it?</source>
<translation>{} 已存在。要替换吗？</translation></message>
<message><source>Pages</source>
<translation>页面</translation></message>
<message><source>Map sheets</source>
<translation>病害图纸</translation></message>
<message><source>Change sheet</source>
<translation>病害变化图</translation></message>
<message><source>Keep the layout in the project</source>
<translation>在工程中保留布局</translation></message>
<message><source>Each wall on one sheet, or as in 1:20</source>
<translation>每壁一幅，或输入如 1:20</translation></message>
<message><source>Paper</source>
<translation>图幅</translation></message>
<message><source>Scale</source>
<translation>比例</translation></message>
<message><source>Fade the mosaic (%)</source>
<translation>影像淡化 (%)</translation></message>
<message><source>Custom layout template</source>
<translation>自定义布局模板</translation></message>
<message><source>No wall of this cave has two complete surveys.</source>
<translation>此洞窟没有任何壁面完成过两次调查。</translation></message>
<message><source>Wrote {}.</source>
<translation>已写入 {}。</translation></message>
<message><source>Open</source>
<translation>打开</translation></message>
<message><source>Edit layout</source>
<translation>编辑布局</translation></message>
<message><source>All classes</source>
<translation>全部类型</translation></message>
<message><source>A date or a year</source>
<translation>日期或年份</translation></message>
<message><source>Surveys from</source>
<translation>调查起始</translation></message>
<message><source>Surveys up to</source>
<translation>调查截止</translation></message>
<message><source>All walls</source>
<translation>全部壁面</translation></message>
<message><source>Size</source>
<translation>面积分级</translation></message>
<message><source>Count</source>
<translation>数量</translation></message>
<message><source>Unreviewed</source>
<translation>未审核</translation></message>
<message><source>Area (m²)</source>
<translation>面积 (m²)</translation></message>
<message><source>Accepted (m²)</source>
<translation>已确认 (m²)</translation></message>
<message><source>Length (m)</source>
<translation>长度 (m)</translation></message>
<message><source>Area (px)</source>
<translation>面积 (px)</translation></message>
<message><source>Length (px)</source>
<translation>长度 (px)</translation></message>
<message><source>Percent</source>
<translation>百分比</translation></message>
<message><source>Note</source>
<translation>备注</translation></message>
<message><source>Summary and chart</source>
<translation>汇总及图表</translation></message>
<message><source>Condition survey</source>
<translation>病害分布图</translation></message>
<message><source>Damage density</source>
<translation>病害密度图</translation></message>
<message><source>Change, where surveys were compared</source>
<translation>病害变化图（已比较的壁面）</translation></message>
<message><source>Before and after, where a wall was restored</source>
<translation>复原前后对照图（已复原的壁面）</translation></message>
<message><source>Motif priorities, where a wall has motifs</source>
<translation>图案保护优先级（有图案的壁面）</translation></message>
<message><source>Approved by</source>
<translation>审定</translation></message>
<message><source>Checked by</source>
<translation>校核</translation></message>
<message><source>Drawn by</source>
<translation>制图</translation></message>
<message><source>Prints a cave's condition survey: a summary, and then each wall at a round scale. With no scale given, each wall fills one sheet. At a given scale, a wall that is too large is split over several, with a key plan.

A kept layout can be edited in QGIS. Its layers are a snapshot, in a directory beside the output.</source>
<translation>输出一个洞窟的病害图纸：先是汇总，然后是按整比例绘制的各壁面。不指定比例时，每个壁面占一幅。指定比例时，过大的壁面分为多幅，并附分幅索引。

保留的布局可在 QGIS 中继续编辑。其图层是一份快照，存放在输出文件旁的文件夹中。</translation></message>
<message><source>Scale, as in 1:20</source>
<translation>比例，如 1:20</translation></message>
<message><source>Sheets</source>
<translation>图纸</translation></message>
<message><source>Number of pages</source>
<translation>页数</translation></message>
<message><source>Name of the layout</source>
<translation>布局名称</translation></message>
<message><source>The output file {} must have the extension .pdf, .png or .svg.</source>
<translation>文件名 {} 应以 .pdf、.png 或 .svg 结尾。</translation></message>
<message><source>The output file {} cannot be written. Choose a writable directory.</source>
<translation>无法写入 {}。请选择可写入的文件夹。</translation></message>
<message><source>This computer has no Chinese font. Install one, such as Noto Sans CJK SC.</source>
<translation>此计算机没有中文字体。请安装一种，例如 Noto Sans CJK SC。</translation></message>
<message><source>{} cannot be replaced. Close it in other programs, or choose another name.</source>
<translation>无法替换 {}。请在其他程序中将其关闭，或另选文件名。</translation></message>
<message><source>{} exists and is not a sheet, so it is kept. Choose another name.</source>
<translation>{} 已存在且不是图纸，因此予以保留。请另选文件名。</translation></message>
<message><source>Page {} could not be written. Check the free space.</source>
<translation>第 {} 页无法写入。请检查可用空间。</translation></message>
<message><source>{} is not a layout template. Save one from the layout designer.</source>
<translation>{} 不是布局模板。请在布局窗口中保存一个模板。</translation></message>
<message><source>The template {} needs a legend, and a map of at least {} mm a side.</source>
<translation>模板 {} 需要一个图例，以及一个边长至少 {} mm 的地图。</translation></message>
<message><source>Restore virtually</source>
<translation>虚拟修复</translation></message>
<message><source>Inpaints the findings, and writes NAME.restored.tif beside each mosaic with a mask of the filled pixels. The mosaic and the catalog are not modified. With an extent, it writes a preview of that extent to a temporary directory.</source>
<translation>对病害区域进行图像修补，在每幅影像旁写入 NAME.restored.tif 及已填补像素的掩膜。影像和洞窟档案保持不变。指定范围时，将该范围的预览写入临时文件夹。</translation></message>
<message><source>Classes, with commas (by default cracks, scratches and losses)</source>
<translation>病害类型，以逗号分隔（默认为裂隙、划痕和脱落）</translation></message>
<message><source>Classes to leave unfilled</source>
<translation>不填补的病害类型</translation></message>
<message><source>Accepted findings only</source>
<translation>仅限已接受的病害</translation></message>
<message><source>Preview extent</source>
<translation>预览范围</translation></message>
<message><source>Only the findings of these uids</source>
<translation>仅限这些 uid 的病害</translation></message>
<message><source>Widen each hole by (pixels)</source>
<translation>填补区外扩（像素）</translation></message>
<message><source>Restoration model</source>
<translation>修复模型</translation></message>
<message><source>Output directory (by default, the mosaic's)</source>
<translation>输出文件夹（默认为影像所在文件夹）</translation></message>
<message><source>Only load an earlier restoration</source>
<translation>仅加载已有的复原图</translation></message>
<message><source>Virtual reconstruction</source>
<translation>虚拟复原图</translation></message>
<message><source>Mask of the filled pixels</source>
<translation>已填补像素的掩膜</translation></message>
<message><source>Each wall's reconstruction</source>
<translation>各壁面的复原图</translation></message>
<message><source>Restore</source>
<translation>修复</translation></message>
<message><source>Fills damage with invented paint, in a new file beside the mosaic.</source>
<translation>以推测的画面填补病害，结果另存于拼接图旁的新文件。</translation></message>
<message><source>Fill</source>
<translation>填补</translation></message>
<message><source>Classes</source>
<translation>病害类型</translation></message>
<message><source>Automatic</source>
<translation>自动</translation></message>
<message><source>Output directory</source>
<translation>输出文件夹</translation></message>
<message><source>Beside the mosaic</source>
<translation>拼接图旁</translation></message>
<message><source>Preview the visible extent</source>
<translation>预览当前视图范围</translation></message>
<message><source>The findings of {}</source>
<translation>{} 的病害</translation></message>
<message><source>The selected findings</source>
<translation>所选病害</translation></message>
<message><source>The findings of every wall</source>
<translation>所有壁面的病害</translation></message>
<message><source>Outline of the filled area</source>
<translation>填补区轮廓</translation></message>
<message><source>Virtual reconstruction: not evidence</source>
<translation>虚拟复原，非现状证据</translation></message>
<message><source>Virtual reconstruction (preview)</source>
<translation>虚拟复原图（预览）</translation></message>
<message><source>Restore virtually…</source>
<translation>虚拟修复…</translation></message>
<message><source>Original or reconstruction</source>
<translation>切换原图与复原图</translation></message>
<message><source>Select some findings first.</source>
<translation>请先选择病害。</translation></message>
<message><source>Restoring</source>
<translation>正在修复</translation></message>
<message><source>Loading the reconstruction</source>
<translation>正在加载复原图</translation></message>
<message><source>{} switches between the original and the reconstruction.</source>
<translation>按 {} 可在原图与复原图之间切换。</translation></message>
<message><source>Accepted</source>
<translation>已确认</translation></message>
<message><source>Proposed</source>
<translation>未审核</translation></message>
<message><source>Rejected</source>
<translation>已否决</translation></message>
<message><source>Condition</source>
<translation>保存状况</translation></message>
<message><source>Urgency</source>
<translation>紧迫程度</translation></message>
<message><source>Photo</source>
<translation>照片</translation></message>
<message><source>Reviewed by</source>
<translation>审核人</translation></message>
<message><source>Reviewed at</source>
<translation>审核时间</translation></message>
<message><source>Not graded</source>
<translation>未评级</translation></message>
<message><source>major</source>
<translation>严重</translation></message>
<message><source>minor</source>
<translation>轻微</translation></message>
<message><source>moderately strong</source>
<translation>中等</translation></message>
<message><source>no symptoms</source>
<translation>无病害迹象</translation></message>
<message><source>intermediate term</source>
<translation>中期</translation></message>
<message><source>long term</source>
<translation>长期</translation></message>
<message><source>short term</source>
<translation>短期</translation></message>
<message><source>urgent</source>
<translation>紧急</translation></message>
<message><source>The edits to '{}' could not be saved: {}</source>
<translation>无法保存对“{}”的编辑：{}</translation></message>
<message><source>{}, proposed</source>
<translation>{}（未审核）</translation></message>
<message><source>Other</source>
<translation>其他</translation></message>
<message><source>{}, tiny</source>
<translation>{}（细小）</translation></message>
<message><source>Surveyed area</source>
<translation>调查范围</translation></message>
<message><source>Crack lines</source>
<translation>裂隙中心线</translation></message>
<message><source>Damage</source>
<translation>病害</translation></message>
<message><source>Damage (boxes)</source>
<translation>病害（外接框）</translation></message>
<message><source>{} (no scale)</source>
<translation>{}（无比例）</translation></message>
<message><source>Trial (not counted)</source>
<translation>试检测（不计入）</translation></message>
<message><source>Survey panel</source>
<translation>调查面板</translation></message>
<message><source>Set up engine…</source>
<translation>安装引擎…</translation></message>
<message><source>The engine is ready.</source>
<translation>引擎已就绪。</translation></message>
<message><source>A wall has one surveyed area. Use Outline, Exclude or Extend.</source>
<translation>每个壁面只有一个调查范围。请使用“圈定”“排除”或“扩充”。</translation></message>
<message><source>The catalog is read-only. Pack the cave to work on a copy.</source>
<translation>档案为只读。请打包洞窟，在副本上工作。</translation></message>
<message><source>{} cannot be read: {}</source>
<translation>无法读取 {}：{}</translation></message>
<message><source>The resulting shape has no area.</source>
<translation>所得图形的面积为零。</translation></message>
<message><source>Select two or more findings to merge.</source>
<translation>请选择两处或更多病害再合并。</translation></message>
<message><source>The shape intersects no finding.</source>
<translation>该图形没有接触到任何病害。</translation></message>
<message><source>Your last edit is not saved yet. Try again in a moment.</source>
<translation>上一次编辑尚未保存。请稍后再试。</translation></message>
<message><source>Cancel</source>
<translation>取消</translation></message>
<message><source>Trial</source>
<translation>试检测</translation></message>
<message><source>There is nothing to undo.</source>
<translation>没有可撤销的操作。</translation></message>
<message><source>No selected finding passes the filter.</source>
<translation>所选病害均不符合筛选条件。</translation></message>
<message><source>Proposals changed: {:,}. Other findings unchanged: {:,}.</source>
<translation>已更改候选 {:,} 处。其余 {:,} 处未更改。</translation></message>
<message><source>Nothing was changed. Select proposals, or one finding of the filter.</source>
<translation>未作任何更改。请选择候选，或单独选择一处符合筛选条件的病害。</translation></message>
<message><source>Saving {:,} findings</source>
<translation>正在保存 {:,} 处病害</translation></message>
<message><source>The edit was not saved: {}</source>
<translation>未能保存：{}</translation></message>
<message><source>Cancelled.</source>
<translation>已取消。</translation></message>
<message><source>New cave…</source>
<translation>新建洞窟…</translation></message>
<message><source>Open cave…</source>
<translation>打开洞窟…</translation></message>
<message><source>Practise on a synthetic cave…</source>
<translation>用合成洞窟练习…</translation></message>
<message><source>Add wall…</source>
<translation>添加壁面…</translation></message>
<message><source>Detect damage in a mosaic…</source>
<translation>检测影像中的病害…</translation></message>
<message><source>Classes…</source>
<translation>病害类型…</translation></message>
<message><source>Pack cave…</source>
<translation>打包洞窟…</translation></message>
<message><source>Find missing mosaics…</source>
<translation>查找丢失的影像…</translation></message>
<message><source>Close cave</source>
<translation>关闭洞窟</translation></message>
<message><source>Open a cave's catalog</source>
<translation>打开洞窟档案</translation></message>
<message><source>Select a directory for the demo caves</source>
<translation>选择存放演示洞窟的文件夹</translation></message>
<message><source>Findings: {:,}.</source>
<translation>病害共 {:,} 处。</translation></message>
<message><source>Select a directory. The copy gets a new subdirectory</source>
<translation>选择文件夹。副本将存入其中新建的子文件夹</translation></message>
<message><source>The cave is packed in {}.</source>
<translation>洞窟已打包到 {}。</translation></message>
<message><source>Select the directory that contains the mosaics</source>
<translation>选择影像所在的文件夹</translation></message>
<message><source>Mosaics relinked: {}.</source>
<translation>已重新链接的影像：{}。</translation></message>
<message><source>Superseded proposals deleted: {:,}.</source>
<translation>已删除 {:,} 处被取代的候选。</translation></message>
<message><source>Click the two ends of a distance that you have measured.</source>
<translation>请单击一段实测距离的两个端点。</translation></message>
<message><source>Set scale</source>
<translation>设定比例</translation></message>
<message><source>Select</source>
<translation>选择</translation></message>
<message><source>Reshape</source>
<translation>重塑</translation></message>
<message><source>Split</source>
<translation>分割</translation></message>
<message><source>Merge</source>
<translation>合并</translation></message>
<message><source>Merge the selected findings into one</source>
<translation>将选中的病害合为一处</translation></message>
<message><source>Count the whole mosaic as surveyed</source>
<translation>将整幅影像作为调查范围</translation></message>
<message><source>Reset</source>
<translation>重置</translation></message>
<message><source>Click the corners, then right-click. Escape cancels.</source>
<translation>依次单击各顶点，右击结束。按 Esc 取消。</translation></message>
<message><source>Add a shape to a finding</source>
<translation>将所绘图形并入一处病害</translation></message>
<message><source>Cut a shape from findings</source>
<translation>从病害中剪去所绘图形</translation></message>
<message><source>Draw area</source>
<translation>绘制面状病害</translation></message>
<message><source>Draw crack</source>
<translation>绘制裂隙</translation></message>
<message><source>Add to</source>
<translation>增补</translation></message>
<message><source>Cut out</source>
<translation>剪除</translation></message>
<message><source>Keep what lies inside a shape</source>
<translation>只保留所绘图形以内的部分</translation></message>
<message><source>Outline</source>
<translation>圈定</translation></message>
<message><source>Exclude</source>
<translation>排除</translation></message>
<message><source>Exclude a door or a statue</source>
<translation>排除门洞或塑像</translation></message>
<message><source>Add a shape to the surveyed area</source>
<translation>将所绘图形纳入调查范围</translation></message>
<message><source>Extend</source>
<translation>扩充</translation></message>
<message><source>That point is outside the mosaic. Click a point on the mosaic.</source>
<translation>该点位于影像之外。请在影像上点击。</translation></message>
<message><source>The points must be at least {} pixels apart. Click a farther point.</source>
<translation>两点须至少相距 {} 像素。请点击更远的点。</translation></message>
<message><source>Click along a line that crosses the outline twice, then right-click.</source>
<translation>画一条两次穿过轮廓的线，右击结束。</translation></message>
<message><source>Set</source>
<translation>设定</translation></message>
<message><source>As in 1.25m</source>
<translation>如 1.25m</translation></message>
<message><source>Measured distance</source>
<translation>实测距离</translation></message>
<message><source>As in 0.5mm</source>
<translation>如 0.5mm</translation></message>
<message><source>Pixel size</source>
<translation>像素尺寸</translation></message>
<message><source>Rename</source>
<translation>重命名</translation></message>
<message><source>Rename wall</source>
<translation>重命名壁面</translation></message>
<message><source>Try the model on what is in view. Nothing is stored</source>
<translation>在当前视图内试用模型，不保存结果</translation></message>
<message><source>Pixel size…</source>
<translation>像素尺寸…</translation></message>
<message><source>Try in view</source>
<translation>视图内试检测</translation></message>
<message><source>This wall</source>
<translation>本壁面</translation></message>
<message><source>Rename wall…</source>
<translation>重命名壁面…</translation></message>
<message><source>Remove this survey…</source>
<translation>移除本次调查…</translation></message>
<message><source>The points are {:,.0f} pixels apart.</source>
<translation>两点相距 {:,.0f} 个像素。</translation></message>
<message><source>At the current scale, that is {:.4g} m.</source>
<translation>按当前比例为 {:.4g} m。</translation></message>
<message><source>The side of one of the mosaic's pixels, on the wall.</source>
<translation>影像的一个像素在壁面上的边长。</translation></message>
<message><source>The scale is set.</source>
<translation>比例已设定。</translation></message>
<message><source>Detecting on {}</source>
<translation>正在检测：{}</translation></message>
<message><source>all walls</source>
<translation>全部壁面</translation></message>
<message><source>Wait for the engine to finish, or cancel it.</source>
<translation>请等待引擎完成，或将其取消。</translation></message>
<message><source>All its surveys and findings take the new name.</source>
<translation>该壁面的所有调查和病害都将使用新名称。</translation></message>
<message><source>Remove the survey of wall '{wall}' on {survey}, with its scale and surveyed area? This cannot be undone. The mosaic is not deleted, and the findings that you worked on stay in the catalog, uncounted.</source>
<translation>移除壁面“{wall}”{survey} 的调查及其比例和调查范围？此操作无法撤销。影像不会被删除；您处理过的病害仍保留在档案中，但不再计入总量。</translation></message>
<message><source>Remove</source>
<translation>移除</translation></message>
<message><source>Plain outline</source>
<translation>仅轮廓</translation></message>
<message><source>Line with ticks</source>
<translation>带短刺的线</translation></message>
<message><source>Band along the edge</source>
<translation>沿边阴影带</translation></message>
<message><source>Dots</source>
<translation>点</translation></message>
<message><source>Triangles</source>
<translation>三角</translation></message>
<message><source>Chevrons</source>
<translation>折角</translation></message>
<message><source>Circles</source>
<translation>圆圈</translation></message>
<message><source>Crosses</source>
<translation>叉</translation></message>
<message><source>Squares</source>
<translation>方框</translation></message>
<message><source>Horizontal lines</source>
<translation>横线</translation></message>
<message><source>Vertical lines</source>
<translation>竖线</translation></message>
<message><source>Diagonal lines</source>
<translation>斜线</translation></message>
<message><source>Grid</source>
<translation>网格</translation></message>
<message><source>Chinese</source>
<translation>中文</translation></message>
<message><source>Code</source>
<translation>代码</translation></message>
<message><source>Colour</source>
<translation>颜色</translation></message>
<message><source>English</source>
<translation>英文</translation></message>
<message><source>Refines</source>
<translation>细分自</translation></message>
<message><source>Symbol</source>
<translation>符号</translation></message>
<message><source>Add</source>
<translation>添加</translation></message>
<message><source>Keys 1 to 9 assign the first nine classes. If a class refines a model class, new runs propose nothing on its findings. A class that refines Crack has a length.</source>
<translation>数字键 1 至 9 对应前九个类型。若某类型细分自模型的类型，再次检测时不会在其病害上重复提出候选。细分自“裂隙”的类型有长度。</translation></message>
<message><source>Leave empty to download</source>
<translation>留空则在线下载</translation></message>
<message><source>Set up</source>
<translation>安装</translation></message>
<message><source>Use an installed engine…</source>
<translation>使用已安装的引擎…</translation></message>
<message><source>Select the Mural Survey engine: the program named mural</source>
<translation>选择 Mural Survey 引擎：名为 mural 的程序</translation></message>
<message><source>Choose one, or type another</source>
<translation>选择一项，或输入其他名称</translation></message>
<message><source>Create</source>
<translation>创建</translation></message>
<message><source>Its number or name</source>
<translation>窟号或名称</translation></message>
<message><source>All records of the cave are stored in one file in this directory.</source>
<translation>该洞窟的全部记录都保存在此文件夹内的一个文件中。</translation></message>
<message><source>All files</source>
<translation>所有文件</translation></message>
<message><source>Mosaics</source>
<translation>影像</translation></message>
<message><source>The mosaic's name</source>
<translation>默认为影像的名称</translation></message>
<message><source>Survey date</source>
<translation>调查日期</translation></message>
<message><source>Today, or a date as in 2024-05-31</source>
<translation>默认为今天；或输入日期，如 2024-05-31</translation></message>
<message><source>As in 0.5mm, if you know it. It can be set later</source>
<translation>如 0.5mm；若不清楚，可稍后设定</translation></message>
<message><source>Units</source>
<translation>单位</translation></message>
<message><source>m, cm or mm, for coordinates that have no CRS</source>
<translation>m、cm 或 mm，用于没有坐标系的坐标</translation></message>
<message><source>Detect</source>
<translation>检测</translation></message>
<message><source>The cave's GeoPackage, new or existing</source>
<translation>洞窟的 GeoPackage，新建或已有均可</translation></message>
<message><source>Set up…</source>
<translation>安装…</translation></message>
<message><source>Find…</source>
<translation>查找…</translation></message>
<message><source>Each cave has one catalog file, which stores the findings of every wall and survey.</source>
<translation>每个洞窟对应一个档案文件，其中存储各壁面历次调查的病害。</translation></message>
<message><source>Prepare and detect</source>
<translation>准备与检测</translation></message>
<message><source>Draw</source>
<translation>绘制</translation></message>
<message><source>Reopen {}</source>
<translation>重新打开 {}</translation></message>
<message><source>The engine is not set up yet.</source>
<translation>引擎尚未安装。</translation></message>
<message><source>Add the mosaic of the cave's first wall.</source>
<translation>请添加本窟第一个壁面的影像。</translation></message>
<message><source>{} is missing.</source>
<translation>找不到 {}。</translation></message>
<message><source>Width</source>
<translation>宽</translation></message>
<message><source>QGIS's other editing tools work on the Damage layer too. Each edit is saved at once, and counts as accepted. Ctrl+Z undoes it.</source>
<translation>QGIS 的其他编辑工具也可用于“病害”图层。每次编辑都会立即保存，并视为已确认。按 Ctrl+Z 撤销。</translation></message>
<message><source>Area m²</source>
<translation>面积 m²</translation></message>
<message><source>Length m</source>
<translation>长度 m</translation></message>
<message><source>Area px</source>
<translation>面积 px</translation></message>
<message><source>Length px</source>
<translation>长度 px</translation></message>
<message><source>No.</source>
<translation>数量</translation></message>
<message><source>Not reviewed: {unreviewed}.</source>
<translation>未审核 {unreviewed} 处。</translation></message>
<message><source>Accepted: {accepted_m2} m². Surveyed: {surveyed_m2} m².</source>
<translation>已确认 {accepted_m2} m²，调查面积 {surveyed_m2} m²。</translation></message>
<message><source>This survey</source>
<translation>本次调查</translation></message>
<message><source>Whole cave</source>
<translation>全窟</translation></message>
<message><source>Calculating…</source>
<translation>正在统计…</translation></message>
<message><source>Accept as another class. Or press 1–9</source>
<translation>改为其他类型并确认。也可按 1–9</translation></message>
<message><source>Reclassify</source>
<translation>改类</translation></message>
<message><source>Undo the last decision or edit</source>
<translation>撤销上一次判定或编辑</translation></message>
<message><source>Condition, urgency, note and photo</source>
<translation>保存状况、紧迫程度、备注和照片</translation></message>
<message><source>Form</source>
<translation>表单</translation></message>
<message><source>Hide outlines</source>
<translation>隐藏轮廓</translation></message>
<message><source>Largest first</source>
<translation>面积大的优先</translation></message>
<message><source>Most uncertain first</source>
<translation>最存疑的优先</translation></message>
<message><source>Show rejected</source>
<translation>显示已否决</translation></message>
<message><source>any</source>
<translation>不限</translation></message>
<message><source>Reviewer</source>
<translation>审核人</translation></message>
<message><source>Order</source>
<translation>顺序</translation></message>
<message><source>Confidence</source>
<translation>置信度</translation></message>
<message><source>Accept all {:,} proposals that the filter shows?</source>
<translation>确认筛选出的全部 {:,} 处候选？</translation></message>
<message><source>Reject all {:,} proposals that the filter shows?</source>
<translation>否决筛选出的全部 {:,} 处候选？</translation></message>
<message><source>Size, cm²</source>
<translation>面积 cm²</translation></message>
<message><source>Size, px</source>
<translation>面积 px</translation></message>
<message><source>Accept all {:,}</source>
<translation>全部确认（{:,}）</translation></message>
<message><source>Reject all {:,}</source>
<translation>全部否决（{:,}）</translation></message>
<message><source>Proposals that the filter shows: {:,}</source>
<translation>筛选出的候选：{:,} 处</translation></message>
<message><source>Unreviewed proposals: {:,}</source>
<translation>待审核：{:,} 处</translation></message>
<message><source>Press N to start, or select findings.</source>
<translation>按 N 开始，或在地图上选择病害。</translation></message>
<message><source>confidence {:.2f}</source>
<translation>置信度 {:.2f}</translation></message>
<message><source>From the mosaic's CRS</source>
<translation>取自影像的坐标系</translation></message>
<message><source>{:.4g} mm a pixel</source>
<translation>每像素 {:.4g} mm</translation></message>
<message><source>{:.4g} mm a pixel, from {:g} m</source>
<translation>每像素 {:.4g} mm，据实测 {:g} m</translation></message>
<message><source>None yet: sizes are in pixels</source>
<translation>尚未设定：以像素计量</translation></message>
<message><source>Close trial</source>
<translation>关闭试检测</translation></message>
<message><source>Complete: count it in the cave's totals</source>
<translation>已完成：计入全窟总量</translation></message>
<message><source>Detection marks the survey complete. Select this for a manually mapped survey.</source>
<translation>检测完成后自动勾选。人工标绘的调查请自行勾选。</translation></message>
<message><source>1. Scale</source>
<translation>1. 比例</translation></message>
<message><source>2. Surveyed area</source>
<translation>2. 调查范围</translation></message>
<message><source>3. Detect</source>
<translation>3. 检测</translation></message>
<message><source>Model default</source>
<translation>模型默认值</translation></message>
<message><source>Use the fast model, which is less accurate</source>
<translation>使用快速模型（精度较低）</translation></message>
<message><source>As in 0.5mm, 2px or native</source>
<translation>如 0.5mm、2px 或 native</translation></message>
<message><source>Detection settings</source>
<translation>检测设置</translation></message>
<message><source>Resolution</source>
<translation>分辨率</translation></message>
<message><source>As drawn</source>
<translation>按所绘范围</translation></message>
<message><source>The whole mosaic</source>
<translation>整幅影像</translation></message>
<message><source>Trial findings: {:,}. None is stored.</source>
<translation>试检测发现 {:,} 处，均未保存。</translation></message>
</context>
</TS>

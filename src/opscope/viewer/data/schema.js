// Written by `python -m tools.make_page_schema` from `writers/html/schema.py`.

/**
 * A table with one list for each field of its rows.
 * @template Row
 * @typedef {{ [Field in keyof Row]: Row[Field][] }} Columns
 */

/**
 * An element of SVG.
 * @typedef {object} Shape
 * @property {string} tag
 * @property {Record<string, string>} attributes
 * @property {string | Shape[]} content
 */

/**
 * @typedef {object} Fact
 * @property {string} name
 * @property {string} text
 */

/**
 * A scope. `outerClasses` are those of the scopes around it.
 * @typedef {object} Scope
 * @property {string} path
 * @property {string} className
 * @property {string[]} outerClasses
 */

/**
 * `shards` has the number of each device's shard, in rows, and `words` are for queries.
 * @typedef {object} Sharding
 * @property {string} text
 * @property {string} onADevice
 * @property {string} mesh
 * @property {string[]} shards
 * @property {string[]} words
 */

/**
 * @typedef {object} Type
 * @property {string} text
 * @property {string} dtype
 * @property {string} dims
 * @property {boolean} isTensor
 * @property {Sharding | null} sharding
 */

/**
 * A value. Its `details` are a row of `Tables.facts`.
 * @typedef {object} ValueRow
 * @property {string} name
 * @property {string} kind
 * @property {number} type
 * @property {string} data
 * @property {number} details
 */

/**
 * An op. Its `attributes`, `facts` and `details` are each a row of `Tables.facts`.
 *
 * `origin` is what its framework knows it by.
 * @typedef {object} OpRow
 * @property {string} type
 * @property {string} name
 * @property {string} origin
 * @property {number} scope
 * @property {number} source
 * @property {number} roles
 * @property {number} attributes
 * @property {number} facts
 * @property {number} details
 * @property {number[]} operands
 * @property {number[]} results
 */

/**
 * A graph. Its `details` are a row of `Tables.facts`.
 * @typedef {object} GraphRow
 * @property {string} name
 * @property {number[]} inputs
 * @property {number[]} outputs
 * @property {number} details
 */

/**
 * @typedef {object} CallRow
 * @property {number} op
 * @property {string} role
 * @property {number} graph
 */

/**
 * A dependency that no operand shows. Each end is a row of `values`, or else of `ops`.
 * @typedef {object} LinkRow
 * @property {"value" | "start" | "end"} sourceSide
 * @property {number} source
 * @property {"value" | "start" | "end"} targetSide
 * @property {number} target
 * @property {"level" | "call" | "return" | "output"} kind
 */

/**
 * The `blocks` that a table lacks from row `at` on, between two that it has, of so many `rows`.
 *
 * Their numbers go evenly from the one to the other. `own` has the columns that do not.
 * @typedef {object} GapRows
 * @property {number} at
 * @property {number} rows
 * @property {number} blocks
 * @property {Record<string, string[] | number[]>} own
 */

/**
 * @typedef {object} Renaming
 * @property {string} original
 * @property {string[]} copies
 */

/**
 * The middle of a run of equal blocks, which is made from the block after it.
 * @typedef {object} CopiesData
 * @property {GapRows} ops
 * @property {GapRows} values
 * @property {GapRows} graphs
 * @property {GapRows} calls
 * @property {Renaming[]} names
 */

/**
 * A model. `ops` has the `differences` of its ops' rows, and `ids` those of their ids.
 * @typedef {object} ModelData
 * @property {Fact[]} facts
 * @property {number[]} ops
 * @property {number[]} ids
 * @property {Columns<GraphRow>} graphs
 * @property {Columns<CallRow>} calls
 * @property {Columns<LinkRow>} links
 */

/**
 * @typedef {object} SizeRow
 * @property {number} width
 * @property {number} height
 * @property {number[]} inputs
 * @property {number[]} outputs
 * @property {number[]} labels
 * @property {number} headroom
 * @property {number} footroom
 */

/**
 * The size of a group's title, and the widths of the labels that leave the group.
 * @typedef {object} Frame
 * @property {number} width
 * @property {number} height
 * @property {number[]} labels
 * @property {number} footroom
 * @property {boolean} titleBeside
 */

/**
 * A box's rows of `drawings` and `sizes`, when the flow runs down and when it runs right.
 * @typedef {object} RenderedCard
 * @property {number[]} cards
 * @property {number[]} sizes
 */

/**
 * @typedef {object} EdgeLabels
 * @property {Shape | null} label
 * @property {Shape | null} headLabel
 */

/**
 * How an edge is drawn. Like a `RenderedCard`, it has `labels` for each direction.
 * @typedef {object} EdgeLook
 * @property {EdgeLabels[]} labels
 * @property {boolean} arrives
 * @property {boolean} dashed
 * @property {boolean} isLink
 */

/**
 * The order of the ports where an edge turns round.
 * @typedef {object} Turn
 * @property {number[]} inputs
 * @property {number[]} outputs
 */

/**
 * @typedef {object} Segment
 * @property {number} upper
 * @property {number} outPort
 * @property {number} lower
 * @property {number} inPort
 */

/**
 * @typedef {object} Leg
 * @property {number} source
 * @property {number} outPort
 * @property {number[]} trunk
 * @property {number} target
 * @property {number} inPort
 */

/**
 * A `layout.plan.Plan`. `legCounts` says how many of the `legs` each link has.
 * @typedef {object} PlanData
 * @property {number} items
 * @property {Turn[]} turns
 * @property {number} entries
 * @property {number} exits
 * @property {number[][]} rows
 * @property {Columns<Segment>} segments
 * @property {Columns<Leg>} legs
 * @property {number[]} legCounts
 * @property {Columns<Segment>} straight
 * @property {number[][]} blocks
 * @property {boolean[]} forks
 * @property {number} effort
 */

/**
 * The inside of a group. `values` and `edgeLooks` have an entry for each link of the plan.
 *
 * `shapes` is a row of `drawings`. `frames` has one for each direction; the canvas has none.
 * @typedef {object} LevelRow
 * @property {number} plan
 * @property {number[]} children
 * @property {number[]} values
 * @property {number[]} edgeLooks
 * @property {number} shapes
 * @property {Frame[]} frames
 * @property {string} name
 * @property {string} title
 * @property {string} summary
 * @property {string} details
 * @property {boolean} isIdiom
 * @property {number} parameters
 */

/**
 * A box. A group's rendered card is the one that it has when closed.
 *
 * A copy has the rows of its original, and is a `block` of a row of `Tables.copies`.
 * @typedef {object} BoxRow
 * @property {"op" | "group" | "value" | "tag" | "note"} kind
 * @property {number} rendering
 * @property {number} op
 * @property {number[]} hidden
 * @property {number} value
 * @property {number} level
 * @property {number} copies
 * @property {number} block
 */

/**
 * A scene. Its boxes are numbered in reading order, and 0 is the canvas.
 *
 * `canvas` is a row of `boxes`. `opened`, `linksFrom` and `linksTo` are `differences` of box
 * numbers.
 * @typedef {object} SceneData
 * @property {number} canvas
 * @property {number[]} opened
 * @property {number} marked
 * @property {number[]} linksFrom
 * @property {number[]} linksTo
 * @property {number[]} graphBoxes
 * @property {string} caption
 * @property {"down" | "right"} direction
 */

/**
 * @typedef {object} Swatch
 * @property {string} label
 * @property {string} colour
 */

/**
 * The heat of a scene. `amounts` and their `texts` are those of its groups, by box number.
 *
 * `ops` are the rows of those that cost anything, the costliest first.
 * @typedef {object} MeasureData
 * @property {string} name
 * @property {string} title
 * @property {Swatch[]} scale
 * @property {number[]} amounts
 * @property {string[]} texts
 * @property {number[]} ops
 * @property {string[]} opTexts
 */

/**
 * What a run found in a value.
 * @typedef {object} RangeRow
 * @property {number} value
 * @property {Fact[]} facts
 * @property {number[]} histogram
 */

/**
 * @typedef {object} GraphData
 * @property {string} name
 * @property {ModelData} model
 * @property {SceneData} scene
 * @property {MeasureData | null} measure
 * @property {RangeRow[]} ranges
 */

/**
 * @typedef {object} Pair
 * @property {number} old
 * @property {number} new
 */

/**
 * The ops on each side of a change, or the input or output that it is about.
 * @typedef {object} Occurrence
 * @property {number[]} old
 * @property {number[]} new
 * @property {number} oldValue
 * @property {number} newValue
 */

/**
 * @typedef {object} PatternData
 * @property {string} text
 * @property {string[]} notes
 * @property {boolean} isRewrite
 * @property {Columns<Occurrence>} occurrences
 * @property {boolean} isCulprit
 */

/**
 * A comparison. An op that has the same row in both models is not among the `pairs`.
 * @typedef {object} ComparisonData
 * @property {string} heading
 * @property {string} headline
 * @property {string[]} notes
 * @property {PatternData[]} patterns
 * @property {Columns<Pair>} pairs
 */

/**
 * A dump. If it has a `comparison`, that is of its graph with the one before.
 * @typedef {object} Step
 * @property {number} number
 * @property {string} name
 * @property {string} headline
 * @property {number} ops
 * @property {number} graph
 * @property {number} comparison
 */

/**
 * What a step did to an op. `others` is a row of `SeriesData.kin`, and `closest` a life.
 * @typedef {object} EventRow
 * @property {number} step
 * @property {"present" | "made" | "changed" | "moved" | "renamed" | "removed"} kind
 * @property {number} op
 * @property {number} others
 * @property {number} closest
 * @property {string[]} what
 */

/**
 * A series. `lives` has, for each graph, the `differences` of the lives of its ops.
 *
 * `events` has an entry for each life, and `blamed` is the life to start on, or else
 * `wrongStep` the place of the step. `gaps` say what
 * a pass may have changed unseen.
 * @typedef {object} SeriesData
 * @property {Step[]} steps
 * @property {number[][]} lives
 * @property {EventRow[][]} events
 * @property {number[][]} kin
 * @property {number} mostAncestors
 * @property {number | null} blamed
 * @property {number | null} wrongStep
 * @property {string[]} gaps
 */

/**
 * A line of a report in one of its styles, or a whole table in the style `table`.
 * @typedef {object} ReportLine
 * @property {string} text
 * @property {string} style
 * @property {number} indent
 */

/**
 * @typedef {object} PngLimits
 * @property {number} scale
 * @property {number} smallestScale
 * @property {number} longestSide
 * @property {number} mostPixels
 */

/**
 * How a page is painted. Each of its `colours` is `light/dark`.
 * @typedef {object} Look
 * @property {"light" | "dark" | "system"} theme
 * @property {Record<string, string>} colours
 * @property {Record<string, string>} font
 * @property {string} edgeWidth
 * @property {string} dashes
 * @property {PngLimits} png
 * @property {Shape[]} arrowheads
 */

/**
 * The rows that the graphs of a page share.
 * @typedef {object} Tables
 * @property {string[]} sources
 * @property {string[][]} roles
 * @property {Fact[][]} facts
 * @property {Columns<Scope>} scopes
 * @property {Columns<Type>} types
 * @property {Columns<ValueRow>} values
 * @property {Columns<OpRow>} ops
 * @property {Columns<SizeRow>} sizes
 * @property {Shape[][]} drawings
 * @property {Columns<RenderedCard>} renderings
 * @property {Columns<EdgeLook>} edgeLooks
 * @property {PlanData[]} plans
 * @property {Columns<LevelRow>} levels
 * @property {CopiesData[]} copies
 * @property {Columns<BoxRow>} boxes
 */

/**
 * @typedef {object} Layer
 * @property {string} category
 * @property {string} colour
 * @property {number[]} heights
 */

/**
 * @typedef {object} Stretch
 * @property {string} phase
 * @property {number} start
 * @property {number} end
 */

/**
 * The id of an op, and the moments from `start` and before `end` in which a result exists.
 * @typedef {object} Life
 * @property {number} op
 * @property {number} start
 * @property {number} end
 */

/**
 * Memory over a run, with a caption for each of its moments.
 * @typedef {object} TimelineData
 * @property {string[]} captions
 * @property {Layer[]} layers
 * @property {Stretch[]} stretches
 * @property {Life[]} lives
 * @property {number} peak
 * @property {number} peakOp
 */

/**
 * A page. `title` is the one that the user gave, and `stem` names the files saved from it.
 *
 * `report` has what the terminal says besides the graphs and their `comparisons`.
 * @typedef {object} PayloadData
 * @property {string} title
 * @property {string} stem
 * @property {Look} look
 * @property {Tables} tables
 * @property {GraphData[]} graphs
 * @property {ComparisonData[]} comparisons
 * @property {SeriesData | null} series
 * @property {ReportLine[]} report
 * @property {TimelineData | null} timeline
 */

export {};

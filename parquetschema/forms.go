package parquetschema

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// These are the most digits that a 32-bit and a 64-bit integer hold in full.
const (
	digitsInInt32 = 9
	digitsInInt64 = 18
)

// Arrow returns the type's form in memory. A decimal takes the narrowest width that holds it.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Bool:
		return arrow.FixedWidthTypes.Boolean
	case Int32:
		return arrow.PrimitiveTypes.Int32
	case Int64:
		return arrow.PrimitiveTypes.Int64
	case Float32:
		return arrow.PrimitiveTypes.Float32
	case Float64:
		return arrow.PrimitiveTypes.Float64
	case Decimal:
		precision, scale := int32(t.Precision), int32(t.Scale)
		switch {
		case precision <= digitsInInt32:
			return &arrow.Decimal32Type{Precision: precision, Scale: scale}
		case precision <= digitsInInt64:
			return &arrow.Decimal64Type{Precision: precision, Scale: scale}
		}
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case Binary:
		return arrow.BinaryTypes.Binary
	case Date:
		return arrow.FixedWidthTypes.Date32
	case Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case TimestampTZ:
		return arrow.FixedWidthTypes.Timestamp_us
	default:
		return arrow.BinaryTypes.String
	}
}

// Parquet returns the type's physical and logical form in a file. A fixed-length decimal has 16 bytes.
func (t Type) Parquet() (parquet.Type, schema.LogicalType) {
	return t.Physical(), t.logical()
}

// Physical returns the Parquet type that holds the values.
func (t Type) Physical() parquet.Type {
	switch t.Kind {
	case Bool:
		return parquet.Types.Boolean
	case Int32, Date:
		return parquet.Types.Int32
	case Int64, Timestamp, TimestampTZ:
		return parquet.Types.Int64
	case Float32:
		return parquet.Types.Float
	case Float64:
		return parquet.Types.Double
	case Decimal:
		switch {
		case t.Precision <= digitsInInt32:
			return parquet.Types.Int32
		case t.Precision <= digitsInInt64:
			return parquet.Types.Int64
		}
		return parquet.Types.FixedLenByteArray
	default:
		return parquet.Types.ByteArray
	}
}

func (t Type) logical() schema.LogicalType {
	switch {
	case t.IsText():
		return schema.StringLogicalType{}
	case t.Kind == Decimal:
		return schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	case t.Kind == Date:
		return schema.DateLogicalType{}
	case t.Kind == Timestamp || t.Kind == TimestampTZ:
		return schema.NewTimestampLogicalType(t.Kind == TimestampTZ, schema.TimeUnitMicros)
	}
	return schema.NoLogicalType{}
}

// Arrow returns the schema of a data file's rows: the six journal columns, then the table's.
func (s Schema) Arrow() *arrow.Schema {
	fields := make([]arrow.Field, 0, JournalColumns+len(s.Columns))
	for i, c := range s.FileColumns() {
		field := arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: Nullable(i), Metadata: fieldID(c.ID)}
		if i == IndexMissing {
			field.Type = arrow.ListOfField(arrow.Field{Name: "element", Type: field.Type, Metadata: fieldID(MissingElementID)})
		}
		fields = append(fields, field)
	}
	return arrow.NewSchema(fields, nil)
}

func fieldID(id int32) arrow.Metadata {
	return arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(int(id))})
}
